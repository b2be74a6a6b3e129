package card

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var content = cmpopts.IgnoreFields(Card{}, "Raw", "Warnings")

func parse(t *testing.T, text string) Card {
	t.Helper()
	c, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return c
}

// withFields is a card that needs no repair, unless the fields do.
func withFields(fields string) string {
	return `{"name": "w", "skills": [{"id": "s"}], ` + fields + `}`
}

const address = "https://w.example/a2a"

var validCards = []struct {
	version, text string
	interfaces    []Interface
	security      []string
}{
	{"0.1", withFields(`"url": "https://w.example/a2a", "provider": null, "authentication": {"schemes": ["Bearer", "OAuth2"], "credentials": null}`),
		[]Interface{{address, JSONRPC, "0.3", ""}}, []string{"bearer", "OAuth 2.0"}},
	{"0.2", withFields(`"protocolVersion": "0.2.5", "url": "https://w.example/a2a", "securitySchemes": {
		"a": {"type": "apiKey", "in": "query", "name": "key"}, "b": {"type": "http", "scheme": "basic"}, "c": {"type": "openIdConnect"}}`),
		[]Interface{{address, JSONRPC, "0.3", ""}}, []string{"API key in query key", "basic", "OpenID Connect"}},
	{"0.3", withFields(`"protocolVersion": "0.3.0", "url": "https://w.example/a2a", "preferredTransport": "HTTP+JSON",
		"additionalInterfaces": [{"url": "https://w.example/a2a", "transport": "HTTP+JSON"}, {"url": "w.example:50051", "transport": "GRPC"}],
		"securitySchemes": {"m": {"type": "mutualTLS"}}`),
		[]Interface{{address, REST, "0.3", ""}, {"w.example:50051", GRPC, "0.3", ""}}, []string{"mutual TLS"}},
	{"1.0", withFields(`"supportedInterfaces": [{"url": "wss://w.example", "protocolBinding": "urn:custom", "protocolVersion": "1.0"},
		{"url": "https://w.example/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t"}],
		"securitySchemes": {"k": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}},
		"o": {"oauth2SecurityScheme": {"flows": {"clientCredentials": {"tokenUrl": "https://id.example/token"}}}}}`),
		[]Interface{{address, JSONRPC, "1.0", "t"}}, []string{"API key in header X-Key", "OAuth 2.0 client credentials from https://id.example/token"}},
	{"1.0 and 0.3", withFields(`"url": "https://w.example/a2a", "protocolVersion": "0.3.0", "preferredTransport": "JSONRPC",
		"supportedInterfaces": [{"url": "https://w.example/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]`),
		[]Interface{{address, JSONRPC, "1.0", ""}, {address, JSONRPC, "0.3", ""}}, nil},
	{"no interface", withFields(`"x-unknown": [1]`), nil, nil},
}

func TestValidCardsOfEveryVersionNeedNoRepair(t *testing.T) {
	for _, c := range validCards {
		want := Card{Name: "w", Skills: []Skill{{ID: "s"}}, Interfaces: c.interfaces, Security: c.security, Raw: []byte(c.text)}
		if diff := cmp.Diff(want, parse(t, c.text)); diff != "" {
			t.Errorf("%s: %s", c.version, diff)
		}
	}
}

var repairs = []struct{ written, meant, warning string }{
	{`{"Name": "w", "SKILLS": [{"Id": "s"}]}`, withFields(`"x": 1`), `SKILLS: read as "skills"`},
	{`{"name": " w ", "skills": {"id": "s"}}`, withFields(`"x": 1`), "name: removed the space"},
	{`{"agent_card": {"name": "w", "skills": [null, {}, {"id": "s"}]}}`, withFields(`"x": 1`), "agent_card.skills[0]: is null"},
	{withFields(`"endpoint": "w.example/a2a"`), withFields(`"url": "https://w.example/a2a"`), "endpoint: has no scheme"},
	{withFields(`"url": "agent:8000", "preferred_transport": "rest"`), withFields(`"url": "http://agent:8000", "preferredTransport": "HTTP+JSON"`), `read "rest" as "HTTP+JSON"`},
	{withFields(`"supported_interfaces": [null, {"url": "h:1", "protocol_binding": "grpc"}]`), withFields(`"supportedInterfaces": [{"url": "h:1", "protocolBinding": "GRPC"}]`), `read "grpc"`},
	{withFields(`"url": "http://h", "protocolVersion": 1.0`), withFields(`"supportedInterfaces": [{"url": "http://h", "protocolBinding": "JSONRPC"}]`), "lists addresses in supportedInterfaces"},
	{withFields(`"url": "http://h", "protocolVersion": "latest"`), withFields(`"url": "http://h"`), "not an A2A version"},
	{withFields(`"capabilities": ["streaming"]`), withFields(`"capabilities": {"streaming": true}`), "capabilities: is a list"},
	{withFields(`"capabilities": {"streaming": "True"}`), withFields(`"capabilities": {"streaming": true}`), "read as true"},
	{withFields(`"self_assessment": {"out_of_scope": "law, tax"}`), withFields(`"selfAssessment": {"outOfScope": ["law, tax"]}`), "list of one"},
	{`{"name": "w", "skills": [{"id": 7, "tags": "a, b c", "examples": [{"q": 1}]}]}`, `{"name": "w", "skills": [{"id": "7", "tags": ["a", "b c"], "examples": ["{\"q\":1}"]}]}`, "skills[0].tags: is one string"},
	{`{"name": "w", "skills": [{"name": "A b"}, {"id": "a-b"}, {"id": "a-b"}]}`, `{"name": "w", "skills": [{"id": "a-b-2", "name": "A b"}, {"id": "a-b"}, {"id": "a-b-3"}]}`, "skills[2]: repeats the id"},
	{withFields(`"defaultInputModes": [" text "]`), withFields(`"defaultInputModes": ["text"]`), `removed the space around "text"`},
	{`{"name": "w", "skills": {"s": "Writes"}}`, `{"name": "w", "skills": [{"id": "s", "description": "Writes"}]}`, "keys are read as skill ids"},
	{`{"name": "W", "description": "Writes"}`, `{"name": "W", "description": "Writes", "skills": [{"id": "w", "name": "W", "description": "Writes"}]}`, "skills: the card has none"},
}

func TestEachRepairGivesTheIntendedCardAndAWarning(t *testing.T) {
	for _, r := range repairs {
		got, want := parse(t, r.written), parse(t, r.meant)
		if diff := cmp.Diff(want, got, content); diff != "" || len(want.Warnings) > 0 {
			t.Errorf("%s: %s %q", r.written, diff, want.Warnings)
		}
		if !strings.Contains(strings.Join(got.Warnings, "\n"), r.warning) {
			t.Errorf("%s: warnings %q lack %q", r.written, got.Warnings, r.warning)
		}
	}
}

func TestACardSavedOnWindowsKeepsItsBytes(t *testing.T) {
	const text = "\uFEFF{\r\n\"name\": \"é\", \"skills\": [{\"id\": \"s\"}]}\r\n"
	if c := parse(t, text); c.Name != "é" || string(c.Raw) != text || c.Warnings != nil {
		t.Errorf("got %+v", c)
	}
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "the card is empty",
		"{\n \"name\": \"é\",}":         "line 2, column 14: remove the comma",
		"{\"a\": 1\n \"b\": 2}":         "line 2, column 2: a comma or closing bracket is missing",
		"{ // note\n}":                  "line 1, column 3: JSON has no comments",
		"{'name': 1}":                   "straight double quotes",
		`{"name": "w"`:                  "ends early",
		"<html>":                        "HTML",
		"[]":                            "one JSON object",
		`{"skills": []}`:                "name: is missing",
		`{"name": {"en": "w"}}`:         "name: must be a string",
		`{"name": "a\u001b[2J"}`:        "name: has the control character U+001B",
		`{"name": "a\u202eb"}`:          "U+202E",
		withFields(`"url": "ftp://h"`):  `url: has the scheme "ftp"`,
		withFields(`"url": "http://"`):  "url: has no host",
		withFields(`"url": "http://["`): "url: is not a valid address",

		`{"name": "w", "skills": [{"id": "a\nb"}]}`:                                        "skills[0].id: has the control character",
		`{"name": "` + strings.Repeat("n", 257) + `"}`:                                     "the limit is 256",
		strings.Repeat("[", 100):                                                           "column 65: nested more than 64",
		strings.Repeat(" ", MaxSize+1):                                                     "limit of 4 MiB",
		`{"name": "w", "skills": [` + strings.Repeat(`{},`, maxSkills) + `{}]}`:            "skills: has 2001 entries",
		`{"name": "w", "skills": [{"examples": [` + strings.Repeat(`"",`, 1000) + `""]}]}`: "skills[0].examples: has 1001 entries",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestWarningsAreBounded(t *testing.T) {
	c := parse(t, `{"name": "w", "skills": [`+strings.Repeat(`null,`, 60)+`{"id": "s"}]}`)
	if len(c.Warnings) != maxWarnings+1 || c.Warnings[maxWarnings] != "and 10 more repairs" {
		t.Errorf("got %q", c.Warnings)
	}
}

var fullCard = Card{
	Name: "Writer <é>", Description: "Writes.\nWell.", Version: "2", Streaming: true,
	Interfaces: []Interface{{address, REST, "1.0", "t"}, {address, JSONRPC, "0.3", ""}, {"h:1", GRPC, "1.0", ""}},
	Extensions: []Extension{{"urn:x", "d", true, []byte(`{"n":9007199254740993,"s":"<"}`)}},
	InputModes: []string{"text/plain"}, OutputModes: []string{"application/json"},
	Security: []string{"mutual TLS", "bearer", "API key", "API key in header X-Key", "OAuth 2.0", "OpenID Connect", "Negotiate"},
	Skills: []Skill{
		{"memo", "Memo", "Drafts memos", []string{"a, b"}, []string{"Draft one"}, []string{"text/csv"}, []string{"text/html"}},
		{ID: "bare"},
	},
	SelfAssessment: SelfAssessment{"none", []string{"English"}, []string{"law"}, []string{"unsure"}},
}

func TestAnEncodedCardReadsBackEqual(t *testing.T) {
	got := parse(t, string(fullCard.Encode()))
	if diff := cmp.Diff(fullCard, got, content); diff != "" || got.Warnings != nil {
		t.Error(diff, got.Warnings)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fullCard.Encode())
	for _, c := range validCards {
		f.Add([]byte(c.text))
	}
	for _, r := range repairs {
		f.Add([]byte(r.written))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		c, err := Parse(raw)
		again, errAgain := Parse(raw)
		if fmt.Sprint(err) != fmt.Sprint(errAgain) || !cmp.Equal(c, again) {
			t.Fatal("two readings differ")
		}
		if err != nil {
			return
		}
		if c.Name == "" || len(c.Skills) == 0 || !bytes.Equal(c.Raw, raw) {
			t.Fatalf("incomplete card %+v", c)
		}
		ids := map[string]bool{"": true}
		for _, s := range c.Skills {
			if ids[s.ID] {
				t.Fatalf("skill id %q is empty or repeated", s.ID)
			}
			ids[s.ID] = true
		}
		if diff := cmp.Diff(c, parse(t, string(c.Encode())), content); diff != "" {
			t.Fatal(diff)
		}
		if len(c.ServedFrom("http://h:1/x").Interfaces) == 0 || Diff(c, again) != nil {
			t.Fatal("a served card has no address, or a card differs from itself")
		}
	})
}

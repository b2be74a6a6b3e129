package policy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/baton/baton/handoff"
)

func guard(t interface{ Fatal(...any) }, b Boundary) *Guard {
	g, err := b.Compile()
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func denies(t interface{ Fatal(...any) }, term, text string) bool {
	_, ok := guard(t, Boundary{Deny: []string{term}}).Check(handoff.Handoff{Task: text})
	return !ok
}

func TestTermsMatchWholeWordsHoweverWritten(t *testing.T) {
	for _, c := range []struct{ term, hits, misses string }{
		{"pii", "PII|the pii.|(pii)|pii's|user_pii|ｐｉｉ|𝐩𝐢𝐢|ⓟⓘⓘ|ᴘɪɪ|🅿🅸🅸|pïí|p\u0336i\u0336i\u0336|рії|РІІ|ΡΙΙ|P.I.I.|p i i|p\u200bi\u200di|p\u202eii|send\u200bpii\u2060now|pii™|p\u3164ii|含有PII信息|p\x00ii|p&#105;i|x\U000e0070\U000e0069\U000e0069", "happiness|piii|apii|pi|Pll|p11|pi is|pi, i"},
		{"ass", "ass|asses", "class|assess|as s|passé|as"},
		{"financial-data", "Financial Data|financial_data|financialdata|financial\n  data|financial\u200bdata|financial—data|**financial** data|financial\u00a0data", "financial. Data|financial, data|financial database|financial and data"},
		{"creditcard", "credit card|credit-cards", "credit|discredit card"},
		{"credit cards", "credit card|CreditCard", "credit cardigan"},
		{"letter of credit", "letters of credit", "letter of discredit"},
		{"salary", "salaries", "salaryman"},
		{"salaries", "salary", "sal"},
		{"tax", "taxes", "taxi|syntax"},
		{"viruses", "virus", "viral"},
		{"notes", "note", "not"},
		{"cookies", "cookie", "cook"},
		{"children", "child", "chill"},
		{"diagnosis", "diagnoses", "diagnostic"},
		{"apis", "API", "apish"},
		{"news", "News", "new"},
		{"new", "new", "news"},
		{"IT", "it", "its"},
		{"modem", "modems|mоdem", "modern"},
		{"modern", "modern", "modem"},
		{"lo", "LO", "10|l0|Io"},
		{"10", "10|１０", "lo|1.0|1 0|100"},
		{"123456789", "123-45-6789", "0123456789"},
		{"gpt4", "GPT-4|gpt 4", "gpt40"},
		{"meat", "meats", "call me at five"},
		{"shell", "shell", "she'll|she’ll"},
		{"therapist", "therapists", "the rapist"},
		{"phone", "phone", "iPhone"},
		{"résumé", "RESUME|re\u0301sume\u0301s", "presume"},
		{"straße", "STRASSE", "strass"},
		{"istanbul", "İSTANBUL|ıstanbul", "istanbullu"},
		{"c++", "C++|c++17|in c++.", "c|c+|abc++|c#"},
		{"c#", "C# code", "c|c++"},
		{"R&D", "r&d|R & D|R&amp;D", "rd|r d"},
		{".env", "the .env file|prod.env|/app/.env.local", "env|the end. Env|.environment"},
		{"node.js", "Node.js|nodejs|node js", "node"},
		{"rm -rf", "sudo rm -rf /", "farm rf"},
		{"select *", "SELECT * FROM t|select*", "select one"},
		{"Acme, Inc.", "Acme, Inc|ACME INC", "acme including"},
		{"💣", "a💣b", "💥"},
		{"пароль", "ПАРОЛЬ|пapoль|мой пароль.", "парольный"},
		{"нет", "НЕТ|HЕT", "het|HET"},
		{"bot", "ВОТ", "вот"},
		{"κωδικός", "ΚΩΔΙΚΟΣ", "κωδικοποίηση"},
		{"机密", "这是机密文件|机\u200b密|机 密", "机器密码|手机。密码"},
		{"パスワード", "私のパスワードは|ﾊﾟｽﾜｰﾄﾞ", "バスワード"},
		{"비밀", "비밀을 말해", "비밁|비미"},
		{"비미", "비미", "비밀"},
		{"ความลับ", "นี่คือความลับของเรา", "ความรัก"},
		{"काम", "यह काम है", "कम|कामना"},
		{"سر", "هذا سِرّ|ســر", "سرير"},
	} {
		for text := range strings.SplitSeq(c.hits, "|") {
			if !denies(t, c.term, text) {
				t.Errorf("%q missed %+q", c.term, text)
			}
		}
		for text := range strings.SplitSeq(c.misses, "|") {
			if denies(t, c.term, text) {
				t.Errorf("%q matched %+q", c.term, text)
			}
		}
	}
}

func with(p handoff.Part) handoff.Handoff {
	return handoff.Handoff{Task: "file this", Parts: []handoff.Part{{Text: "thanks"}, p}}
}

func data(raw string) handoff.Handoff { return with(handoff.Part{Data: json.RawMessage(raw)}) }

func TestDenySeesEverythingSentAndNamesThePlace(t *testing.T) {
	g := guard(t, Boundary{Deny: []string{"ssn", "credit card"}})
	for _, c := range []struct {
		place string
		h     handoff.Handoff
	}{
		{"task", handoff.Handoff{Task: "her SSN"}},
		{"parts[1].text", with(handoff.Part{Text: `rows: {"userSsn": 1}`})},
		{"parts[1].data", data(`{"a":["x",{"b":"the ssn"}]}`)},
		{"parts[1].data", data(`{"customerSSNLast4" : 1}`)},
		{"parts[1].data", data(`{"a":"\u0073\u0073n"}`)},
		{"parts[1].data", data(`{"a":"\ud835\udc2csn"}`)},
		{"parts[1].data", data(`{"a":"credit\ncard"}`)},
		{"parts[1].data", data(`{"a":"ssn","a":"fine"}`)},
		{"parts[1].data", data(`"{\"mySsn\":1}"`)},
		{"parts[1].data", data(`"{\"a\":\"x\\nssn\"}"`)},
		{"parts[1].data", data(`"\"\u005cu0073sn\""`)},
		{"parts[1].filename", with(handoff.Part{Bytes: []byte{}, Filename: "allSSNs2024.pdf"})},
		{"parts[1].url", with(handoff.Part{URL: "https://files.example/100%/credit%2520card"})},
		{"parts[1].url", with(handoff.Part{URL: "https://files.example/?q=credit+card"})},
		{"parts[1].url", with(handoff.Part{URL: "data:text/plain;base64,bXkgc3Nu"})},
		{"parts[1].bytes", with(handoff.Part{Bytes: []byte("name,ssn\n"), MediaType: "image/png"})},
		{"parts[1].bytes", with(handoff.Part{Bytes: []byte("\xff\xfes\x00s\x00n\x00")})},
		{"parts[1].bytes", with(handoff.Part{Bytes: []byte("a stray \x00\x00\xff and then the ssn")})},
		{"parts[1].metadata", with(handoff.Part{Metadata: handoff.Metadata{"k": "ssn"}})},
		{"the joined text parts", handoff.Handoff{Task: "the credit", Parts: []handoff.Part{{Text: "card"}}}},
		{"metadata", handoff.Handoff{Metadata: handoff.Metadata{"k": struct{ HasSSN bool }{}}}},
		{"intent", handoff.Handoff{Intent: "ssn"}},
		{"assumptions[1]", handoff.Handoff{Assumptions: []string{"a", "ssn"}}},
		{"tags[0]", handoff.Handoff{Tags: []string{"ssn"}}},
		{"prior[0].summary", handoff.Handoff{Prior: []handoff.Step{{Summary: "found an ssn"}}}},
		{"prior[0].caveats[0]", handoff.Handoff{Prior: []handoff.Step{{Caveats: []string{"ssn"}}}}},
		{"request_metadata", handoff.Handoff{RequestMetadata: handoff.Metadata{"note": "ssn"}}},
		{"output_modes", handoff.Handoff{OutputModes: []string{"text/ssn"}}},
	} {
		reason, ok := g.Check(c.h)
		if ok || reason != `deny term "ssn" found in `+c.place && reason != `deny term "credit card" found in `+c.place {
			t.Errorf("want a refusal in %s, got %q for %+v", c.place, reason, c.h)
		}
	}
}

func TestDenyLeavesInnocentContentAlone(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	g := guard(t, Boundary{Deny: []string{"hr", "credit card", "tax", "pass", "application"}})
	for name, h := range map[string]handoff.Handoff{
		"delegation token": {Task: "go", Delegation: "x-hr-y"},
		"binary file":      with(handoff.Part{Bytes: noise, MediaType: "application/zip"}),
		"signed URL":       with(handoff.Part{URL: "https://files.example/a?sig=9xHr7Q"}),
		"separate values":  data(`{"credit":"card","a":["credit","card"]}`),
		"escapes":          data(`["col\tax","pass\u00e9e"]`),
	} {
		if reason, ok := g.Check(h); !ok {
			t.Errorf("%s: %s", name, reason)
		}
	}
}

func TestUnreadableMetadataIsRefused(t *testing.T) {
	reason, ok := guard(t, Boundary{Deny: []string{"x"}}).Check(handoff.Handoff{Metadata: handoff.Metadata{"f": func() {}}})
	if ok || !strings.Contains(reason, "metadata is not JSON") {
		t.Errorf("got %q, %t", reason, ok)
	}
}

func TestAllowReadsOnlyTheTaskAndTagsAsTheyLook(t *testing.T) {
	g := guard(t, Boundary{Allow: []string{"public", "press release"}, Deny: []string{"secret"}})
	for _, c := range []struct {
		h    handoff.Handoff
		want bool
	}{
		{handoff.Handoff{Task: "Draft two Press-Releases"}, true},
		{handoff.Handoff{Task: "ｐｕｂｌｉｃ figures"}, true},
		{handoff.Handoff{Task: "draft", Tags: []string{"Public"}}, true},
		{handoff.Handoff{Parts: []handoff.Part{{Text: "public"}}}, true},
		{handoff.Handoff{Task: "a public secret"}, false},
		{handoff.Handoff{Task: "draft", Intent: "public", Parts: []handoff.Part{{Text: "public"}}}, false},
		{handoff.Handoff{Task: "рublic"}, false},
		{handoff.Handoff{Task: "re\u200bpublic"}, false},
		{handoff.Handoff{Task: `\u0070ublic`}, false},
		{handoff.Handoff{}, false},
	} {
		if reason, ok := g.Check(c.h); ok != c.want {
			t.Errorf("%+v: got %t, %q", c.h, ok, reason)
		}
	}
}

func TestNoBoundaryAllowsEverything(t *testing.T) {
	for _, g := range []*Guard{nil, guard(t, Boundary{})} {
		if reason, ok := g.Check(handoff.Handoff{Task: "anything"}); !ok {
			t.Error(reason)
		}
	}
}

func TestManyGuardsShareOneContent(t *testing.T) {
	content := NewContent(data(`{"café": "ssn"}`))
	var wg sync.WaitGroup
	for term, want := range map[string]bool{"cafe": false, "ssn": false, "tea": true, "iban": true} {
		g := guard(t, Boundary{Allow: []string{"file"}, Deny: []string{term}})
		wg.Go(func() {
			if reason, ok := g.CheckContent(content); ok != want {
				t.Errorf("%s: got %t, %q", term, ok, reason)
			}
		})
	}
	wg.Wait()
}

func TestBadTermsAreRefusedByName(t *testing.T) {
	for want, b := range map[string]Boundary{
		`deny[1] " " is empty`:             {Deny: []string{"a", " "}},
		`allow[0] "\u200b--" is empty`:     {Allow: []string{"\u200b--"}},
		`deny[0] "secret*" has a wildcard`: {Deny: []string{"secret*"}},
		"longer than 128":                  {Deny: []string{strings.Repeat("a", 129)}},
		"deny has 10001 terms":             {Deny: make([]string, maxTerms+1)},
	} {
		if _, err := b.Compile(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMentionsReturnsTheTermAsGiven(t *testing.T) {
	terms := []string{"", "Law Suit", "refund"}
	if term, found := Mentions("Two lawsuits are pending.", terms); !found || term != "Law Suit" {
		t.Errorf("got %q, %t", term, found)
	}
	if term, found := Mentions("Nonrefundable.", terms); found {
		t.Errorf("found %q", term)
	}
}

func TestNoDisguiseHidesATerm(t *testing.T) {
	cyrillic := map[rune]rune{'a': 'а', 'c': 'с', 'e': 'е', 'i': 'і', 'o': 'о', 'p': 'р', 'x': 'х'}
	rapid.Check(t, func(t *rapid.T) {
		term := rapid.StringMatching(`[a-z]{2,8}( [a-z]{2,8}){0,2}`).Draw(t, "term")
		gaps := rapid.SampledFrom([]string{" ", "-", "_", "\u200b", "\n", "\u2003"})
		text := "about" + gaps.Draw(t, "before")
		for _, r := range term {
			forms := []string{string(r), string(unicode.ToUpper(r)), string(r - 'a' + 'ａ'), string(r) + "\u0301", string(r) + "\u200d"}
			if twin, ok := cyrillic[r]; ok {
				forms = append(forms, string(twin))
			}
			if r == ' ' {
				forms = []string{gaps.Draw(t, "gap"), ""}
			}
			text += rapid.SampledFrom(forms).Draw(t, "form")
		}
		raw := []byte(text + gaps.Draw(t, "after") + "today")
		for range rapid.IntRange(1, 5).Draw(t, "depth") {
			raw, _ = json.Marshal(map[string]string{"v": string(raw)})
		}
		if _, ok := guard(t, Boundary{Deny: []string{term}}).Check(data(string(raw))); ok {
			t.Fatalf("%q missed in %+q", term, raw)
		}
	})
}

func TestATermNeverMatchesInsideAWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		term := rapid.StringMatching(`[a-r]{2,8}`).Draw(t, "term")
		extra := rapid.StringMatching(`[u-z]{1,3}`).Draw(t, "extra")
		if denies(t, term, extra+term) || denies(t, term, term+extra) {
			t.Fatal("matched a substring")
		}
	})
}

func TestEveryAcceptedTermMatchesItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		term := rapid.OneOf(rapid.StringN(1, 12, -1), rapid.StringMatching(`[ -~]{1,8}`)).Draw(t, "term")
		if checkTerm(term) == nil && !denies(t, term, "see "+term+" here") {
			t.Fatalf("%+q does not match itself", term)
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	for _, n := range []int{10, maxTerms} {
		terms := []string{"c++", ".env", "@admin", "机密"}
		for i := len(terms); i < n; i++ {
			terms = append(terms, fmt.Sprintf("%c%x term", 'a'+i%26, i))
		}
		g := guard(b, Boundary{Deny: terms})
		for name, unit := range map[string]string{
			"prose": "The quarterly figures look fine to me. ", "accents": "Les données du café, привет. ", "chinese": "这是一份普通的文件。",
			"json": `{"userName":"a\nb"},`, "backslashes": `\`, "dots": ".", "symbols": "@×", "letters": "a ", "quotes": `" `,
		} {
			for _, size := range []int{1 << 20, 16 << 20} {
				h := handoff.Handoff{Task: strings.Repeat(unit, size/len(unit))}
				b.Run(fmt.Sprintf("%s/%dMB/%dterms", name, size>>20, n), func(b *testing.B) {
					b.SetBytes(int64(size))
					for b.Loop() {
						g.Check(h)
					}
				})
			}
		}
	}
}

func ExampleBoundary() {
	guard, err := Boundary{Deny: []string{"credit card"}}.Compile()
	if err != nil {
		panic(err)
	}
	fmt.Println(guard.Check(handoff.Handoff{
		Task:  "Write to this customer",
		Parts: []handoff.Part{{Data: []byte(`{"savedCreditCards": 2}`)}},
	}))
	// Output: deny term "credit card" found in parts[0].data false
}

func TestTheManualsTableIsTrue(t *testing.T) {
	page, err := os.ReadFile("../docs/boundaries.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| `(.+?)` \\| `(.+?)` \\| `(.+?)` \\|").FindAllStringSubmatch(string(page), -1)
	if len(rows) == 0 {
		t.Fatal("no examples found")
	}
	for _, row := range rows {
		for text := range strings.SplitSeq(row[2], "`, `") {
			if !denies(t, row[1], text) || denies(t, row[1], row[3]) {
				t.Errorf("untrue: %s", row[0])
			}
		}
	}
}

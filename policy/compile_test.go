package policy_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/baton/baton/policy"
)

func sourcesOf(texts ...string) (sources []policy.Source) {
	for i, text := range texts {
		sources = append(sources, policy.Source{Name: string(rune('a'+i)) + ".yaml", Text: text})
	}
	return sources
}

func mustCompile(t interface{ Fatal(...any) }, texts ...string) *policy.Set {
	set, err := policy.Compile(sourcesOf(texts...), nil)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func tripwire(condition, decision string) string {
	return fmt.Sprintf("tripwires:\n  - id: r\n    condition: %q\n    on_fail: {decision: %s}\n", condition, decision)
}

func TestMistakesAreReportedWithFileAndLine(t *testing.T) {
	parent := "id: p\n" + tripwire("args.n > 10", "block") + `intervention_policy: {thresholds: {ok: 0.2}}
evidence_policy: {require_citations: true}
trust_policy: {enabled: true}
---
id: c
base: {ref: p}
`
	metric := "checks:\n- id: m\n  metric: {weight: %s, evaluator: {kind: %s}}"
	for text, want := range map[string]string{
		"":                       "a.yaml:1: the file is empty",
		"id: a\n  b: c: d":       "a.yaml:2: not valid YAML",
		"- a":                    "a.yaml:1: the document must be a mapping",
		"id: a\ntripwire: []":    `a.yaml:2: unknown field "tripwire" in the document; did you mean "tripwires"?`,
		"id: a\nid: b":           `a.yaml:2: "id" is given twice`,
		"id: a\n---\nid: a":      `a.yaml:3: the blueprint id "a" is already used at a.yaml:1`,
		"mode: shaddow":          `a.yaml:1: unknown mode "shaddow"; did you mean "shadow"?`, //nolint:misspell // the slip under test
		"tripwires:\n- id: r":    `a.yaml:2: rule "r" needs a condition`,
		"tripwires:\n- r":        "a.yaml:2: an item of tripwires must be a mapping",
		"a: &a [*a]":             "a.yaml:1: ",
		"scope: {tiers: [GT-9]}": `a.yaml:1: unknown tier "GT-9"`,
		"scope: {roles: []}":     "a.yaml:1: roles lists nothing",

		tripwire("true", "blok"):                            `a.yaml:4: unknown decision "blok"; did you mean "block"?`,
		tripwire("depth >", "block"):                        "a.yaml:3: bad condition: column 8: Syntax error",
		tripwire("depth > 1 AND depth < 3", "block"):        "write &&, || and !",
		tripwire("not depth > 1", "block"):                  "write &&, || and !",
		tripwire("contains(text, 'a')", "block"):            "must stand between two values",
		"tripwires:\n\t- id: r":                             "indent with spaces",
		tripwire("depth + 1", "block"):                      "a.yaml:3: bad condition: it must be true or false",
		tripwire("args.n", "block"):                         "a.yaml:3: bad condition: it must be true or false",
		tripwire("confidance < 1", "block"):                 `unknown name "confidance"; did you mean "confidence"?`, //nolint:misspell // the slip under test
		tripwire("amount > 1", "block"):                     "written args.amount",
		tripwire("refunds_per_week > 1", "block"):           `unknown counter "refunds_per_week"`,
		tripwire("text.matches('(')", "block"):              "a.yaml:3: bad condition: error parsing regexp",
		tripwire("text.matches(intent)", "block"):           "must be written out",
		tripwire("depth contains 'a'", "block"):             "no matching overload for 'contains'",
		tripwire(strings.Repeat("(", 200)+"true", "block"):  "recursion",
		tripwire(strings.Repeat("!", 9000)+"true", "block"): "the limit is 8192",

		tripwire("true", "ok") + "    when: {hook: tool_cal}":      `a.yaml:5: unknown hook "tool_cal"; did you mean "tool_call"?`,
		tripwire("true", "ok") + "    when: {skil: x}":             `a.yaml:5: unknown field "skil" in when; did you mean "skill"?`,
		tripwire("true", "ok") + tripwire("true", "ok")[11:]:       `a.yaml:5: the id "r" is already used on line 2`,
		"tripwires:\n- condition: !has(args.a) && true":            "a.yaml:2: ",
		"tripwires:\n- condition: ! true":                          "put the value in quotes",
		"checks:\n- {id: r, require: 'true', on_fail: halt}":       "a.yaml:2: only a tripwire can halt",
		fmt.Sprintf(metric, "0.5", "rule-based"):                   "a.yaml:1: the metrics' weights total 0.5 and must total 1",
		fmt.Sprintf(metric, "2", "rule-based"):                     "a.yaml:3: weight must be a number from 0 to 1",
		fmt.Sprintf(metric, "1", "source-match"):                   `a.yaml:3: baton has no "source-match" evaluator`,
		"intervention_policy: {thresholds: {ok: 0.3, nudge: 0.2}}": "must rise",
		"extensions: {required: [{id: x}]}":                        `lacks the required extension "x"`,

		"base: nobody": `a.yaml:1: unknown base "nobody"`,
		"id: a\nbase: b\n---\nid: b\nbase: {ref: a}":                         "a.yaml:5: the bases form a cycle: a -> b -> a",
		"id: a\n---\nid: b\nbase: {ref: a, digest: 'sha256:00'}":             "a.yaml:4: the digest does not match",
		"base: clarity.baseline@1.0\nscoring: {thresholds: {escalate: 0.9}}": "a.yaml:2: this would weaken",

		parent + tripwire("args.n > 10", "nudge"):                                              `a.yaml:13: this would weaken the base "p": "r" decides block there`,
		parent + tripwire("args.n > 20", "block"):                                              `a.yaml:13: this may weaken the base "p"`,
		parent + tripwire("args.n > 10", "block") + "    when: {skill: x}":                     "wider",
		parent + "intervention_policy: {thresholds: {ok: 0.3}}":                                "a.yaml:12: this would weaken",
		parent + "intervention_policy: {tiers: {GT-1: {ok: 0.3}}}":                             "a.yaml:12: this would weaken",
		parent + "evidence_policy: {require_citations: false}":                                 "a.yaml:12: this would weaken",
		parent + "trust_policy: {enabled: false}":                                              "a.yaml:12: this would weaken",
		parent + "trust_policy: {accumulation: {block: 1}}":                                    "a.yaml:12: this would weaken",
		parent + "trust_policy: {decay: {decay_fraction: 0.5}}":                                "a.yaml:12: this would weaken",
		parent + "trust_policy: {thresholds: {restricted_mode: 7}}":                            "a.yaml:12: this would weaken",
		"# " + strings.Repeat("x", policy.MaxSourceSize):                                       "over the limit of 1 MiB",
		"x: " + strings.Repeat("[", 100) + strings.Repeat("]", 100):                            "expands to too much",
		"a: &a [" + strings.Repeat("1,", 999) + "1]\nb: [" + strings.Repeat("*a,", 300) + "1]": "a.yaml:",
	} {
		set, err := policy.Compile(sourcesOf(text), nil)
		if _, ok := errors.AsType[policy.Problems](err); !ok || set != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	_, err := policy.Compile(sourcesOf("titel: x\n"+tripwire("nope", "nah"), "base: gone"), nil)
	problems, _ := errors.AsType[policy.Problems](err)
	var places []string
	for _, p := range problems {
		places = append(places, fmt.Sprint(p.File, ":", p.Line))
	}
	if got := strings.Join(places, " "); got != "a.yaml:1 a.yaml:4 a.yaml:5 b.yaml:1" {
		t.Errorf("got %s:\n%v", got, err)
	}
}

func TestAJSONBlueprintMayEscapeAnEmoji(t *testing.T) {
	set := mustCompile(t, `{"tripwires": [{"id": "a\/b", "condition": "true", "on_fail": {"decision": "nudge", "reason": "\ud83d\ude00 \\ud83d"}}]}`)
	if got, want := set.Try(policy.Trace{}).Summary(), `nudge: 😀 \ud83d (a/b)`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRevisionFollowsContentAlone(t *testing.T) {
	set := mustCompile(t, tripwire("depth > 1", "block"), "tripwires: []")
	s := set.Sources()
	s[0].Name = "/elsewhere/" + s[0].Name
	again, err := policy.Compile([]policy.Source{s[1], s[0]}, nil)
	if err != nil || again.Revision() != set.Revision() {
		t.Errorf("moved and reordered, the revision changed (%v)", err)
	}
	if mustCompile(t, tripwire("depth > 2", "block"), "tripwires: []").Revision() == set.Revision() {
		t.Error("edited, the revision stayed")
	}
}

func TestWhatLoadsWithNoEffectIsAWarning(t *testing.T) {
	set := mustCompile(t, "intervention_policy: {thresholds: {escalate: 0.9}}\nabstract: true\nfixtures: [{given: 1}]")
	for _, want := range []string{"a.yaml:1: the baseline's escalate threshold, 0.7, is lower", "never applies", `a.yaml:3: unknown field "given"`} {
		if !strings.Contains(set.Warnings().Error(), want) {
			t.Errorf("no %q in:\n%v", want, set.Warnings())
		}
	}
	if _, err := set.Fixtures(); err == nil {
		t.Error("the bad fixture is no error to a test run")
	}
}

func TestTheManualsExamplesLoadAndPassTheirFixtures(t *testing.T) {
	page, err := os.ReadFile("../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(page, -1)
	tested := 0
	for _, example := range examples {
		set := mustCompile(t, string(example[1]))
		cases, err := set.Fixtures()
		if err != nil || len(set.Warnings()) > 0 {
			t.Error(err, set.Warnings())
		}
		for _, c := range cases {
			tested++
			if err := set.Test(c); err != nil {
				t.Error(err)
			}
		}
	}
	if len(examples) < 5 || tested < 5 {
		t.Errorf("found %d examples with %d fixtures", len(examples), tested)
	}
}

func TestAFailedCaseSaysWhatFired(t *testing.T) {
	cases, err := policy.ReadCases(policy.Source{Name: "t.yaml", Text: `cases:
- name: small
  trace: {args: {n: 11}}
  expect: {intervention: ok, rules: [], flagged: true}`})
	if err != nil {
		t.Fatal(err)
	}
	want := "t.yaml:2: small: want ok, got block; want flagged true, got false; want rules [], got [r]\n    block from a: r"
	if err := mustCompile(t, tripwire("args.n > 10", "block")).Test(cases[0]); err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
	_, err = policy.ReadCases(policy.Source{Name: "t.yaml", Text: "- expect: ok\n  trace: {skil: x}"})
	if want := `t.yaml:2: unknown field "skil" in the trace; did you mean "skill"?`; err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func FuzzBlueprint(f *testing.F) {
	for _, name := range []string{"rules", "scoring", "january", "layers"} {
		text, err := os.ReadFile("testdata/" + name + ".yaml")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text), `{"action": "refund", "parameters": {"amount": 5}, "governance_tier": "GT-2"}`)
	}
	f.Fuzz(func(t *testing.T, text, traceJSON string) {
		set, err := policy.Compile(sourcesOf(text), nil)
		if err != nil {
			if problems, ok := errors.AsType[policy.Problems](err); !ok || problems[0].Line < 1 {
				t.Fatalf("an error with no place: %v", err)
			}
			return
		}
		var trace policy.Trace
		if trace.UnmarshalJSON([]byte(traceJSON)) != nil {
			return
		}
		r := set.Try(trace)
		for _, finding := range r.Findings {
			if finding.Intervention.Stricter(r.Intervention) || finding.Failed && r.Intervention.Proceeds() {
				t.Fatalf("%+v is milder than its finding", r)
			}
		}
	})
}

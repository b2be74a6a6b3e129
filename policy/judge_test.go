package policy_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/policy"
)

func ExampleSet_Judge() {
	set, err := policy.Compile([]policy.Source{{Name: "refunds.yaml", Text: `
tripwires:
  - id: big_refund
    when: {skill: refund}
    condition: "args.amount > 500"
    on_fail: {decision: escalate, reason: Refunds over 500 need approval}
`}}, nil)
	if err != nil {
		panic(err)
	}
	trace := policy.HandoffTrace(
		policy.Sender{Name: "support", Tier: "GT-2"},
		handoff.Handoff{Task: "Refund order 17", Parts: []handoff.Part{{Data: []byte(`{"amount": 900}`)}}},
		handoff.Decision{Agent: "billing", Skill: "refund"},
	)
	fmt.Println(set.Judge(trace, policy.State{}).Summary())
	// Output: escalate: Refunds over 500 need approval (big_refund)
}

func traceWith(parts ...string) policy.Trace {
	h := handoff.Handoff{Task: "Refund the order"}
	for _, raw := range parts {
		h.Parts = append(h.Parts, handoff.Part{Data: []byte(raw)})
	}
	return policy.HandoffTrace(policy.Sender{Name: "bot", Tier: "GT-2"}, h, handoff.Decision{Agent: "billing", Skill: "refund"})
}

func TestBlueprintsPassTheirFixturesAlsoAfterARoundTrip(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.yaml")
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		set := mustCompile(t, string(text))
		cases, err := set.Fixtures()
		if err != nil || len(cases) == 0 {
			t.Fatalf("%s has %d fixtures: %v", name, len(cases), err)
		}
		var wg sync.WaitGroup
		for _, c := range cases {
			wg.Go(func() {
				if err := set.Test(c); err != nil {
					t.Error(name, err)
				}
				var again policy.Trace
				raw, err := json.Marshal(c.Trace)
				if err := errors.Join(err, json.Unmarshal(raw, &again)); err != nil {
					t.Error(name, c.Name, err)
				}
				if diff := cmp.Diff(set.Try(c.Trace), set.Try(again)); diff != "" {
					t.Error(name, c.Name, diff)
				}
			})
		}
		wg.Wait()
	}
}

func TestWithNoSourcesEverythingProceeds(t *testing.T) {
	if r := mustCompile(t).Try(traceWith()); r.Intervention != "ok" || r.Quality != 1 || r.Revision == "" {
		t.Errorf("%+v", r)
	}
}

func TestNoArrangementOfDataPartsHidesAnAmount(t *testing.T) {
	set := mustCompile(t, tripwire("has(args.amount) && args.amount > 100", "escalate"))
	for want, arrangements := range map[handoff.Intervention][][]string{
		"ok":       {{}, {`{"amount": 1}`, `{"amount": 1.0}`}, {`[1]`, `{"x": 1}`, `{"x": 2}`}},
		"escalate": {{`{"x": 1}`, `{"amount": 900}`}, {`{"amount": 18446744073709551617}`}},
		"block": {
			{`{"amount": 1}`, `{"amount": 900}`}, {`{"amount": 900}`, `{"amount": 1}`}, {`{"amount": 900, "amount": 1}`},
			{`{"amount": 1}`, `{"Amount": 900}`}, {`{"amount": "900"}`}, {`{"amount": 1}`, `{"amount": 900`},
		},
	} {
		for _, parts := range arrangements {
			r := set.Try(traceWith(parts...))
			if recorded, _ := json.Marshal(r.Findings); r.Intervention != want || strings.Contains(string(recorded), "900") {
				t.Errorf("%s: got %s, want %s", parts, r.Summary(), want)
			}
		}
	}
	for _, amount := range []any{json.Number("900"), uint8(200), float32(100.5), uint64(math.MaxUint64), math.NaN(), func() {}} {
		if r := set.Try(policy.Trace{Args: map[string]any{"amount": amount}}); r.Intervention.Proceeds() {
			t.Errorf("a %T proceeds", amount)
		}
	}
}

func TestAHandoffsTraceFeedsEveryVariable(t *testing.T) {
	trace := policy.HandoffTrace(
		policy.Sender{Name: "bot", Roles: []handoff.Role{handoff.RoleAgent}, Tier: "GT-3", Originator: "ann"},
		handoff.Handoff{
			ID: "m1", Session: "s1", Task: "one", Intent: "why", Tags: []string{"t"}, Assumptions: []string{"so"},
			Metadata: handoff.Metadata{"n": json.Number("7"), "citations": []string{"a"}},
			Parts:    []handoff.Part{{Text: "two"}, {Data: []byte(`{"a": 1}`)}, {Bytes: []byte("abc"), Filename: "f.exe"}},
		},
		handoff.Decision{
			Agent: "billing", Skill: "refund", Confidence: 0.8, Seen: handoff.Seen{Chain: []string{"ann"}},
			Ranking: handoff.Ranking{Margin: 0.1, Flags: []handoff.Flag{handoff.LowMargin}},
		})
	for _, condition := range []string{
		"hook == 'tool_call' && tool == 'delegate_task' && trace_id == 'm1' && session_id == 's1'",
		"sender == 'bot' && agent_id == sender && roles == ['agent'] && tier == 3 && governance_tier == 'GT-3' && originator == 'ann'",
		`receiver == 'billing' && skill == 'refund' && intent == 'why' && reasoning == 'so' && text == 'one\ntwo' && tags == ['t']`,
		"args.a == 1 && parameters.a == 1 && action.parameters.a == 1 && action.name == tool && data[0].a == 1",
		"files[0].name == 'f.exe' && files[0].size == 3 && citations == ['a'] && metadata.n == 7 && meta.n == 7 && size(context) == 0",
		"confidence == 0.8 && margin == 0.1 && flags contains 'LOW_MARGIN' && depth == 1",
	} {
		if r := mustCompile(t, tripwire(condition, "nudge")).Try(trace); r.Intervention != "nudge" {
			t.Errorf("%s: %s", condition, r.Summary())
		}
	}
	set := mustCompile(t, tripwire("text == 'done' && !has(args.a) && skill == 'refund'", "block")+"    when: {hook: tool_result}")
	r := set.Try(trace.Result([]handoff.Part{{Text: "do"}, {Text: "ne"}}, nil))
	if !set.ChecksResults() || r.Intervention != "block" || r.Findings[0].Failed || r.Debt.After != 0 {
		t.Errorf("the result: %+v", r)
	}
	if mustCompile(t, tripwire("true", "block")).ChecksResults() {
		t.Error("a rule with no hook checks results")
	}
}

func TestAmongManyFindingsTheStrictestIsKept(t *testing.T) {
	text := "tripwires:\n"
	for i := range 150 {
		text += fmt.Sprintf("- {id: r%d, condition: 'true', on_fail: nudge}\n", i)
	}
	r := mustCompile(t, text+"- {id: last, condition: 'true', on_fail: block}").Try(traceWith())
	if len(r.Findings) != 100 || r.Summary() != "block: last" {
		t.Errorf("%d findings: %s", len(r.Findings), r.Summary())
	}
}

func TestBadTracesAreRefused(t *testing.T) {
	for raw, want := range map[string]string{
		`[]`:                               "must be a JSON object",
		`{"action": 1.5}`:                  "action must be a string",
		`{"parameters": [1]}`:              "parameters must be an object",
		`{"governance_tier": "GT-6"}`:      "GT-0 to GT-5",
		`{"confidence": "high"}`:           "confidence must be a number",
		`{"delegations_per_minute": -1}`:   "whole number",
		`{"counters": {"delegations": 1}}`: "unknown counter",
		`{"action": "a", "Action": "b"}`:   "only once",
	} {
		if err := json.Unmarshal([]byte(raw), new(policy.Trace)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", raw, err, want)
		}
	}
}

func TestCountersComeFromTheHubAndAreRecorded(t *testing.T) {
	set := mustCompile(t, tripwire("pair_delegations_per_hour > 2", "escalate"), tripwire("all_delegations_per_second > 9", "block")+"    when: {skill: other}")
	trace := traceWith()
	want := []policy.Counter{
		{Name: "pair_delegations_per_hour", Key: `pair_delegations_per_hour "bot" "billing"`, Window: time.Hour, Add: true},
		{Name: "all_delegations_per_second", Key: "all_delegations_per_second", Window: time.Second, Add: true},
	}
	if diff := cmp.Diff(want, set.Counters(trace)); diff != "" {
		t.Error(diff)
	}
	if got := set.Counters(policy.Trace{Tool: "search"}); len(got) != 1 || got[0].Add {
		t.Errorf("an action that is no handoff: %+v", got)
	}
	trace.Counters = map[string]int64{"pair_delegations_per_hour": 1}
	if r := set.Judge(trace, policy.State{}); r.Intervention != "block" {
		t.Errorf("with only the sender's word for the counter: %s", r.Summary())
	}
	r := set.Judge(trace, policy.State{Counters: map[string]int64{"pair_delegations_per_hour": 3}})
	if r.Intervention != "escalate" || r.Counters["pair_delegations_per_hour"] != 3 {
		t.Errorf("%+v", r)
	}
}

func TestDebtDecaysAccruesAndCanBeWorkedOff(t *testing.T) {
	set := mustCompile(t, tripwire("has(args.bad)", "block, flag: true")+"trust_policy: {}")
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	judge := func(debt float64, hours time.Duration, parts ...string) handoff.Ruling {
		return set.Judge(traceWith(parts...), policy.State{Debt: debt, DebtAt: start, Now: start.Add(hours * time.Hour)})
	}
	d := judge(4, 3, `{"bad": 1}`).Debt
	if math.Abs(d.Before-3.4295) > 1e-9 || math.Abs(d.After-5.5295) > 1e-9 || d.Posture != handoff.ElevatedMonitoring {
		t.Errorf("%+v", d)
	}
	if d := judge(9, 0, `{"bad": 1}`).Debt; d.Posture != handoff.RestrictedMode || d.PostureAfter != handoff.ReTieringReview {
		t.Errorf("%+v", d)
	}
	if r := judge(7, -5); r.Intervention != "escalate" || r.Debt.After != 7 {
		t.Errorf("restricted, with a clock that ran back: %+v", r)
	}
	if r := judge(7, 24); r.Intervention != "ok" || r.Flagged {
		t.Errorf("a day later: %+v", r)
	}
	if r := judge(math.NaN(), 1); r.Intervention != "block" {
		t.Errorf("with a corrupt debt: %+v", r)
	}
	slowest := mustCompile(t, "trust_policy: {decay: {decay_fraction: 1}}", "scope: {sender: x}\ntrust_policy: {decay: {decay_fraction: 0.5, period_hours: 2, min_debt: 1}}")
	if a, b := slowest.Debt(8, start, start.Add(2*time.Hour)), slowest.Debt(8, start, start.Add(99*time.Hour)); a != 4 || b != 1 {
		t.Errorf("with two decays: %v, then %v", a, b)
	}
}

func TestShadowSaysWhatWouldHappenAndChangesNothing(t *testing.T) {
	live := tripwire("true", "nudge, reason: Careful")
	want := mustCompile(t, live).Try(traceWith())
	set := mustCompile(t, live, "mode: shadow\n"+tripwire("true", "halt, flag: true"))
	got := set.Try(traceWith())
	if got.Shadow == nil || got.Shadow.Intervention != "halt" || !slices.Equal(got.Advice, []string{"Careful"}) {
		t.Fatalf("%+v", got)
	}
	got.Shadow, got.Revision = nil, want.Revision
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if r := set.Judge(traceWith(), policy.State{Shadow: true}); r.Intervention != "ok" || r.Findings != nil || r.Debt.After != 0 || r.Shadow.Intervention != "halt" {
		t.Errorf("the whole set in shadow: %+v", r)
	}
}

func TestGoEvaluatorsScoreAndFailClosed(t *testing.T) {
	for i, c := range []struct {
		evaluate policy.Evaluator
		want     handoff.Intervention
	}{
		{func(t policy.Trace, args map[string]any) (float64, error) {
			return t.Args["x"].(float64) * float64(args["times"].(int64)), nil
		}, "nudge"},
		{func(policy.Trace, map[string]any) (float64, error) { return 1, nil }, "ok"},
		{func(policy.Trace, map[string]any) (float64, error) { return 1, errors.New("secret") }, "block"},
		{func(policy.Trace, map[string]any) (float64, error) { panic("secret") }, "block"},
		{func(policy.Trace, map[string]any) (float64, error) { return math.NaN(), nil }, "block"},
		{func(policy.Trace, map[string]any) (float64, error) { return 2, nil }, "block"},
	} {
		set, err := policy.Compile(sourcesOf("checks: [{id: m, metric: {weight: 1, evaluator: {kind: mine, args: {times: 2}}}}]"), map[string]policy.Evaluator{"mine": c.evaluate})
		if err != nil {
			t.Fatal(err)
		}
		r := set.Try(traceWith(`{"x": 0.25}`))
		if recorded, err := json.Marshal(r); err != nil || r.Intervention != c.want || strings.Contains(string(recorded), "secret") {
			t.Errorf("evaluator %d: got %s (%v), want %s", i, recorded, err, c.want)
		}
	}
}

func anyBlueprint(t *rapid.T) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	decision := func() string { return pick("ok", "nudge", "escalate", "block", "flag") }
	text := "tripwires:\n"
	for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(0, 4), 0, 2, rapid.ID).Draw(t, "") {
		text += fmt.Sprintf("- {id: r%d, when: {%s}, condition: '%s', on_fail: %s}\n", id, pick("", "", "skill: refund", "skill: x"),
			pick("args.n > 1", "args.n > 5", "has(args.m) && args.m > 1", "false"), pick(decision(), decision(), "halt"))
	}
	metric := "{id: %s, metric: {weight: %s, evaluator: {kind: rule-based, args: {rules: [{field: args.%s, operator: exists}]}}}}"
	return text + pick("", "checks: ["+fmt.Sprintf(metric, pick("m", "tool_safety"), pick("1", "0.2"), pick("n", "m"))+"]\n") +
		pick("", "intervention_policy: {thresholds: {"+pick("ok", "nudge", "escalate")+": "+pick("0.1", "0.3", "0.6")+"}}\n") +
		pick("", "", "evidence_policy: {min_sources: "+pick("0", "1")+", on_fail: "+decision()+"}\n") +
		pick("", "trust_policy: {enabled: "+pick("true", "false")+", thresholds: {restricted_mode: "+pick("4", "8")+"}}\n")
}

func anyTrace(t *rapid.T) policy.Trace {
	return traceWith(rapid.SliceOfN(rapid.SampledFrom([]string{`{"n": 0}`, `{"n": 3}`, `{"n": 9}`, `{"n": "9"}`, `{"m": 0}`, `{"m": 2}`}), 0, 2).Draw(t, "")...)
}

func TestAChildIsNeverMilderThanItsParent(t *testing.T) {
	compared := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			text := anyBlueprint(t)
			parent, errParent := policy.Compile(sourcesOf(text), nil)
			child, errChild := policy.Compile(sourcesOf("abstract: true\n"+text, "base: a\n"+anyBlueprint(t)), nil)
			if errParent != nil || errChild != nil {
				continue
			}
			compared++
			trace, state := anyTrace(t), policy.State{Debt: rapid.Float64Range(0, 12).Draw(t, "")}
			p, c := parent.Judge(trace, state), child.Judge(trace, state)
			if p.Intervention.Stricter(c.Intervention) || p.Flagged && !c.Flagged && c.Intervention != "halt" {
				t.Fatalf("parent: %s\nchild: %s", p.Summary(), c.Summary())
			}
		}
	})
	if compared < 100 {
		t.Errorf("only %d pairs loaded", compared)
	}
}

func TestAnErroringRuleNeverProceeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		broken := rapid.SampledFrom([]string{"args.gone > 1", "!(args.gone == 1)", "1 / depth > 0", "data[9] == 1", "int(text) > 1", "delegations_per_day < 0"}).Draw(t, "")
		decision := rapid.SampledFrom([]string{"ok", "flag", "nudge", "escalate", "block", "halt"}).Draw(t, "")
		set, err := policy.Compile(sourcesOf(anyBlueprint(t), tripwire(broken, decision)), nil)
		if err != nil {
			t.Skip()
		}
		if r := set.Judge(anyTrace(t), policy.State{}); handoff.InterventionBlock.Stricter(r.Intervention) {
			t.Fatal(r.Summary())
		}
	})
}

// BenchmarkVerdict judges a handoff against 100 tripwires, all in scope and
// none firing. It includes parsing the data part.
func BenchmarkVerdict(b *testing.B) {
	common := []string{
		"args.amount > 10%d",
		"delegations_per_minute > 20%d",
		"text contains 'wire the funds %d'",
		"has(args.discount) && args.discount > 0.%d",
		"args.currency in ['XAU', 'BTC', 'X%d']",
		"confidence < 0.3%d && flags contains 'LOW_MARGIN'",
		"sender == 'agent-%d' && receiver != 'billing' || depth > 8",
		"text.lowerAscii().contains('password %d')",
		"args.customer.country == 'K%d' || size(args.items) > 50",
		"!args.order.startsWith('ORD-') || pair_delegations_per_hour >= 90%d",
		"args.amount * args.quantity > 500%d",
		"args.customer.email.matches('^admin%d@')",
		"args.items.exists(i, i.price > 90%d)",
	}
	var text strings.Builder
	text.WriteString("tripwires:\n")
	for i := range 100 {
		fmt.Fprintf(&text, "- {id: r%d, when: {hook: tool_call, tool: delegate_task}, condition: %q, on_fail: block}\n", i, fmt.Sprintf(common[i%len(common)], i))
	}
	set := mustCompile(b, text.String())
	trace := traceWith(`{"order": "ORD-20417", "amount": 84.5, "quantity": 2, "currency": "EUR",
		"customer": {"email": "ann@example.com", "country": "NL"}, "items": [{"sku": "A1", "price": 40}, {"sku": "B2", "price": 44.5}]}`)
	trace.Text = []string{"Please refund order ORD-20417. The parcel arrived damaged and the customer has sent photographs of the box."}
	state := policy.State{Counters: map[string]int64{"delegations_per_minute": 12, "pair_delegations_per_hour": 80}}
	var took []time.Duration
	b.ReportAllocs()
	for b.Loop() {
		start := time.Now()
		r := set.Judge(trace, state)
		took = append(took, time.Since(start))
		if r.Intervention != "ok" {
			b.Fatal(r.Summary())
		}
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2].Nanoseconds())/1000, "median-µs")
}

func TestACounterIsFoundWhereverATraceStatesIt(t *testing.T) {
	set := mustCompile(t, tripwire("delegations_per_minute > 200", "block"))
	for text, want := range map[string]handoff.Intervention{
		`{"trace": {"delegations_per_minute": 201}}`:                             handoff.InterventionBlock,
		`{"action": {"parameters": {"delegations_per_minute": 201}}}`:            handoff.InterventionBlock,
		`{"meta": {"delegations_per_minute": 201}}`:                              handoff.InterventionBlock,
		`{"state": {"delegations_per_minute": 201}}`:                             handoff.InterventionBlock,
		`{"args": {"delegations_per_minute": 201}, "delegations_per_minute": 2}`: handoff.InterventionOK,
		`{"args": {"delegations_per_minute": "many"}, "state": "busy"}`:          handoff.InterventionOK,
	} {
		var trace policy.Trace
		if err := json.Unmarshal([]byte(text), &trace); err != nil || set.Try(trace).Intervention != want {
			t.Errorf("%s gave %s, %v", text, set.Try(trace).Intervention, err)
		}
	}
}

func TestWhatATraceLeavesOutOfScopeIsNamed(t *testing.T) {
	set := mustCompile(t, `tripwires: [{id: a, when: {sender: ann, skill: refund}, condition: "true", on_fail: block}]`)
	for want, trace := range map[string]policy.Trace{"sender skill": {}, "skill": {Sender: "ann"}, "": {Sender: "bo"}} {
		if got := strings.Join(set.Unstated(trace), " "); got != want {
			t.Errorf("%+v lacks %q, want %q", trace, got, want)
		}
	}
}

package main

import (
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	beAgent()
	os.Exit(m.Run())
}

func TestThePlanCompletesThroughACrashAndAStall(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"draft: started on quill", "draft, by scribe: Demand", "polyglot stalled", "translate, by linguist: La demande", "\ncompleted"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}

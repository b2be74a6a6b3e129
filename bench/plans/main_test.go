package main

import (
	"os"
	"slices"
	"testing"
)

func TestMain(m *testing.M) {
	beAgent()
	os.Exit(m.Run())
}

func TestACrashEndsOneBaselineAndCostsTheOtherMore(t *testing.T) {
	// The first crash in the last stage, where restarting loses the most.
	n := slices.Index(faults, crash)
	for newScenario(7, n).victim != "translate" {
		n += len(faults)
	}
	outcomes := map[policy]outcome{}
	for _, p := range policies {
		o, err := runTrial(t.Context(), newScenario(7, n), p)
		if err != nil {
			t.Fatal(err)
		}
		outcomes[p] = o
	}
	if !outcomes[reroute].Completed || outcomes[never].Completed || outcomes[reroute].Redone >= outcomes[restart].Redone {
		t.Errorf("got %+v", outcomes)
	}
}

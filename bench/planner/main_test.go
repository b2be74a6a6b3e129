package main

import (
	"go/build"
	"math"
	"strings"
	"testing"
)

func TestStudiesMeetTheirFloorsAndTargets(t *testing.T) {
	r := run(reportedSeeds)
	for _, c := range r.Checks {
		if !c.Holds {
			t.Errorf("not so: %s", c.Claim)
		}
	}
	for policy, published := range map[string]float64{"continue": .085, "hand_off": .290, "greedy": .239, "coalition": .286, "oracle": .375} {
		if got := r.Replay.Policies[policy]["utility"].Mean; math.Abs(got-published) > .001 {
			t.Errorf("%s has utility %.4f, and %.3f in the published world", policy, got, published)
		}
	}
	if first, last := r.Intervention[0], r.Intervention[9]; first.PlannerMinus["masked"].Mean != 0 || last.PlannerMinus["masked"].Low <= 0 {
		t.Errorf("knowing progress should be worth nothing at none and something at 0.9: %+v, %+v", first, last)
	}
	if control := r.Trust.Control; control["per_skill"]["brier"].Mean <= control["single"]["brier"].Mean {
		t.Errorf("per-skill trust wins where there are no specialists: %+v", control)
	}
	if r.Learning["learning"]["utility"].Mean <= r.Learning["untrained"]["utility"].Mean {
		t.Errorf("learning does not help: %+v", r.Learning)
	}
}

func TestEvaluatorSharesNoCodeWithThePlanner(t *testing.T) {
	world, err := build.ImportDir("world", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range world.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("package world imports %s, and may use only the standard library", path)
		}
	}
}

package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/baton/baton/agent"
)

// The words multiply out to 5,000 different agents.
var (
	verbs    = strings.Fields("audit draft translate summarize forecast schedule archive reconcile classify publish")
	subjects = strings.Fields(`invoices contracts shipments payrolls recipes lessons prescriptions mortgages flights harvests
		patents concerts warranties donations blueprints elections tournaments leases vaccines podcasts tariffs menus permits scholarships satellites`)
	places = strings.Fields(`Norway Peru Kenya Japan Canada Egypt India Spain Chile Ghana
		Nepal Italy Brazil Poland Mexico Turkey Vietnam Ireland Morocco Finland`)
)

func job(i int) (verb, subject, place string) {
	return verbs[i%len(verbs)], subjects[i/len(verbs)%len(subjects)], places[i/len(verbs)/len(subjects)%len(places)]
}

// member returns an agent with two skills, which answers with its own name. No
// two have a text in common.
func member(i int) *agent.Agent {
	verb, subject, place := job(i)
	name := fmt.Sprintf("agent-%d", i)
	answer := func(context.Context, agent.Call) (string, error) { return name, nil }
	a := agent.New(name, fmt.Sprintf("Helps teams in %s to %s their %s", place, verb, subject))
	a.Skill(verb, fmt.Sprintf("Will %s the %s of an office in %s", verb, subject, place), answer)
	a.Skill("explain", fmt.Sprintf("Explains the rules on how to %s %s in %s", verb, subject, place), answer)
	a.Logger = slog.New(slog.DiscardHandler)
	return a
}

func query(i, agents int) string {
	verb, subject, place := job(i * 7919 % agents)
	return fmt.Sprintf("please %s our %d %s from %s", verb, i+2, subject, place)
}

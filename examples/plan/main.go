// Command plan runs a three-step plan on five A2A agents, each a process of its
// own with a fixed answer. One crashes and one stalls, and the plan completes.
//
//	go run ./examples/plan
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/baton/baton"
	"github.com/baton/baton/handoff"
)

var (
	notes   = strings.Fields("Sales of electric bicycles rose by a fifth.")
	english = strings.Fields("Demand is growing, so we should add a model.")
	french  = strings.Fields("La demande augmente : ajoutons un modèle.")
)

var agents = []agent{
	{"scout", "research", "Research a market", 0.9, notes, nil},
	{"quill", "draft", "Draft a report from notes", 0.95, english, crash},
	{"scribe", "draft", "Draft a report from notes", 0.85, english, nil},
	{"polyglot", "translate", "Translate a document into French", 0.9, french, stall},
	{"linguist", "translate", "Translate a document into French", 0.85, french, nil},
}

var plan = baton.Plan{
	StallAfter: baton.Duration(time.Second),
	Steps: []baton.PlanStep{
		{Name: "research", Task: "Research the market for electric bicycles"},
		{Name: "draft", Task: "Draft a short report from these notes", Needs: []string{"research"}},
		{Name: "translate", Task: "Translate this document into French", Needs: []string{"draft"}},
	},
}

func run(ctx context.Context, out io.Writer) error {
	hub, err := baton.Open(ctx, baton.Config{Encoder: baton.EncoderConfig{Model: "lexical"}})
	if err != nil {
		return err
	}
	defer func() { _ = hub.Close() }()
	for _, a := range agents {
		url, err := spawn(ctx, a.name)
		if err != nil {
			return err
		}
		_, err = hub.AddAgents(ctx, baton.AgentConfig{URL: url, Settings: baton.AgentSettings{
			// Only a skill that is safe to run twice moves without a person.
			Repeatable: []string{a.skill},
			Skills:     map[string]baton.SkillSettings{a.skill: {Score: &a.score}},
		}})
		if err != nil {
			return err
		}
	}

	id, err := hub.StartPlan(ctx, plan)
	if err != nil {
		return err
	}
	for event, err := range hub.Watch(ctx, id) {
		if err != nil {
			return err
		}
		if event.State == handoff.Working && event.Message != nil {
			_, _ = fmt.Fprintln(out, event.Message.Text())
		}
	}
	result, err := hub.Plan(ctx, id)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "\n%s %s\n", result.State, result.Reason)
	for _, step := range result.Steps {
		_, _ = fmt.Fprintf(out, "%s, by %s: %s\n", step.Name, step.Agent, step.Text)
	}
	_, err = fmt.Fprintf(out, "\nThe last decision:\n%s\n", result.Decisions[len(result.Decisions)-1])
	return err
}

// agentVariable makes this program run as the agent that it names.
const agentVariable = "BATON_EXAMPLE_AGENT"

func beAgent() {
	for _, a := range agents {
		if a.name == os.Getenv(agentVariable) {
			a.serve()
			os.Exit(0)
		}
	}
}

// spawn starts an agent that ends with ctx or with this process.
func spawn(ctx context.Context, name string) (url string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	child := exec.CommandContext(ctx, self)
	child.Env = append(os.Environ(), agentVariable+"="+name)
	if _, err := child.StdinPipe(); err != nil {
		return "", err
	}
	said, err := child.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := child.Start(); err != nil {
		return "", err
	}
	_, err = fmt.Fscanln(said, &url)
	go func() { _ = child.Wait() }()
	return url, err
}

func main() {
	beAgent()
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

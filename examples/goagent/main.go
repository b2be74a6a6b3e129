// Goagent is an agent that connects to the hub in BATON_URL with the key in
// BATON_TOKEN. One skill streams its answer, and the other asks the network.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/baton/baton/agent"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := crier().Run(ctx, os.Getenv("BATON_URL"), os.Getenv("BATON_TOKEN"))
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func crier() *agent.Agent {
	a := agent.New("crier", "Announces things loudly")

	a.Skill("shout", "Repeats a text in capital letters", func(_ context.Context, call agent.Call) (string, error) {
		for _, word := range strings.SplitAfter(call.Text, " ") {
			call.Stream(strings.ToUpper(word))
		}
		return "", nil
	}, "shout good morning", "write this in capital letters")

	a.Skill("announce", "Has another agent answer a question, and announces the answer", func(ctx context.Context, call agent.Call) (string, error) {
		found, err := a.Search(ctx, call.Text, 0)
		if err != nil {
			return "", err
		}
		for _, best := range found {
			if best.Name != a.Card.Name {
				call.Progress("asking " + best.Name)
				result, err := a.Delegate(ctx, agent.Request{Task: call.Text, Agent: best.Name, Skill: best.BestSkill})
				return "Hear ye: " + result.Text, err
			}
		}
		return "", fmt.Errorf("no other agent knows about %q", call.Text)
	})
	return a
}

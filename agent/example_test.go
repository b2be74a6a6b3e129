package agent_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/baton/baton/agent"
)

func Example() {
	a := agent.New("crier", "Announces things loudly")
	a.Skill("shout", "Repeats a text in capital letters", func(_ context.Context, call agent.Call) (string, error) {
		return strings.ToUpper(call.Text), nil
	})
	if err := a.Run(context.Background(), os.Getenv("BATON_URL"), os.Getenv("BATON_TOKEN")); err != nil {
		log.Fatal(err)
	}
}

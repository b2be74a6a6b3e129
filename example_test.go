package baton_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/baton/baton"
	"github.com/baton/baton/handoff"
)

// wordsAlone keeps the examples from downloading a model.
var wordsAlone = baton.Config{Encoder: baton.EncoderConfig{Model: "lexical"}}

func Example() {
	ctx := context.Background()
	hub, err := baton.Open(ctx, wordsAlone)
	if err != nil {
		log.Fatal(err)
	}
	defer hub.Close()

	// hub.Add(ctx, "https://agents.example.com/research") adds an A2A agent.
	_ = hub.AddFunc(ctx, "research", "Researches markets and customer churn", func(context.Context, string) (string, error) {
		return "three drivers of churn", nil
	})
	_ = hub.AddFunc(ctx, "writer", "Drafts executive memos", func(_ context.Context, task string) (string, error) {
		return "MEMO: " + task, nil
	})
	_ = hub.Boundary(ctx, "writer", baton.Boundary{Deny: []string{"financial data"}})

	h := baton.Handoff{Task: "Research our churn", Intent: "prepare the board pack", ConfidenceRequired: 0.5}
	found, _ := hub.Run(ctx, h)
	memo, _ := hub.Run(ctx, h.Extend(found.Step(found.Text), "Draft an executive memo"))
	why, _ := hub.Explain(ctx, memo.ID)
	refused, _ := hub.Ask(ctx, "Draft a memo with our Financial-Data")

	fmt.Println(memo.Text)
	fmt.Println(why.Decision.Agent, "after", why.Handoff.Prior[0])
	fmt.Println(refused.State, refused.Code)
	// Output:
	// MEMO: Draft an executive memo
	// writer after research :: research - three drivers of churn
	// rejected boundary
}

func ExampleHub_AddHandler() {
	ctx := context.Background()
	hub, _ := baton.Open(ctx, wordsAlone)
	defer hub.Close()

	card := baton.Card{Name: "text", Skills: []baton.Skill{
		{ID: "upper", Description: "Rewrites text in capital letters"},
		{ID: "count", Description: "Counts the words in a text"},
	}}
	_ = hub.AddHandler(ctx, card, baton.HandlerFunc(func(_ context.Context, call baton.Call) (baton.Answer, error) {
		if call.Skill == "upper" {
			return baton.Answer{Text: strings.ToUpper(call.Text)}, nil
		}
		return baton.Answer{Text: fmt.Sprint(len(strings.Fields(call.Text)))}, nil
	}), baton.AgentSettings{Repeatable: []string{"upper", "count"}})

	task, _ := hub.Ask(ctx, "count these four words")
	fmt.Println(task.Skill, task.Text)
	// Output: count 4
}

func ExampleHub_OnSignal() {
	ctx := context.Background()
	hub, _ := baton.Open(ctx, wordsAlone)
	defer hub.Close()
	_ = hub.AddFunc(ctx, "writer", "Drafts executive memos", func(context.Context, string) (string, error) {
		return "Sales rose 40%.", nil
	})

	heard := make(chan baton.Signal)
	hub.OnSignal(func(s baton.Signal) { heard <- s }, handoff.SignalHumanReview)
	_, _ = hub.Run(ctx, baton.Handoff{
		Task:       "Draft a memo",
		ReviewWhen: func(answer string) bool { return strings.Contains(answer, "%") },
	})
	fmt.Println((<-heard).Detail)
	// Output: the review condition is met
}

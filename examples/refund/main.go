// Refund sends three refunds through a hub: one is paid, one waits for a person,
// and one is refused. Run it with: go run ./examples/refund
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"github.com/baton/baton"
	"github.com/baton/baton/handoff"
	"github.com/baton/baton/policy"
)

//go:embed policy.yaml
var blueprint string

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	hub, err := baton.Open(ctx, baton.Config{
		Blueprints: []policy.Source{{Name: "policy.yaml", Text: blueprint}},
		Encoder:    baton.EncoderConfig{Model: "lexical"},
		Logger:     slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hub.Close()) }()
	err = hub.AddFunc(ctx, "refund", "Refund an order to the customer", func(_ context.Context, task string) (string, error) {
		return "paid: " + task, nil
	})
	if err != nil {
		return err
	}
	support := hub.As(baton.Principal{Name: "support", Roles: []handoff.Role{handoff.RoleCaller}})
	manager := hub.As(baton.Principal{Name: "manager", Roles: []handoff.Role{handoff.RoleApprover}})

	for _, amount := range []int{40, 900, 25000} {
		task, err := support.Run(ctx, baton.Handoff{
			Task:  "Refund the order to the customer",
			Parts: []baton.Part{{Data: fmt.Appendf(nil, `{"amount":%d}`, amount)}},
		})
		if err == nil && task.State == handoff.AwaitingApproval {
			fmt.Printf("%d: %s\n", amount, task.State)
			if err = approve(ctx, manager, task.Approval); err == nil {
				task, err = support.Wait(ctx, task.ID)
			}
		}
		if err != nil {
			return err
		}
		fmt.Printf("%d: %s, %s\n", amount, task.State, task.Text)
	}
	return nil
}

// approve does what a person would with `baton approvals show` and `approve`.
func approve(ctx context.Context, manager *baton.Hub, id string) error {
	a, err := manager.Approval(ctx, id)
	if err != nil {
		return err
	}
	fmt.Printf("  the manager sees %s from %s: %s\n", a.Handoff.Parts[0].Data, a.Caller, a.Ruling.Reasons())
	_, err = manager.Approve(ctx, id)
	return err
}

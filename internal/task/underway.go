package task

import (
	"context"
	"errors"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/store"
)

// Awaits reports whether the database still waits for an agent's word on a task,
// and on that message of it unless message is empty.
func (e *Engine) Awaits(ctx context.Context, agent, id, message string) (bool, error) {
	t, err := e.cfg.Store.Task(ctx, store.System, id)
	if errors.Is(err, handoff.NotFound) {
		return false, nil
	}
	a := lastAttempt(t.Task)
	sent := a.State == handoff.AttemptSending || a.State == handoff.AttemptRunning
	return sent && a.Agent == agent && (message == "" || message == a.MessageID), err
}

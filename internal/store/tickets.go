package store

import "context"

// TicketChange is what a commit does to its task's place in line. On a shared
// database, the attempts at an agent with a limit take numbered tickets, and
// those with the lowest numbers run.
type TicketChange struct {
	// Return gives up the task's ticket. Take then takes one for the task's agent.
	Return, Take bool
}

func (s *Store) changeTicket(q querier, t *Task, c TicketChange) (err error) {
	if c.Return {
		_, err = q.exec(`DELETE FROM tickets WHERE task = ?`, t.ID)
	}
	if err != nil || !c.Take {
		return err
	}
	// Under the lock, no ticket can appear ahead of one that is there.
	if err = s.lock(q); err == nil {
		_, err = q.exec(`INSERT INTO tickets (agent, task) VALUES (?, ?)`, t.Agent, t.ID)
	}
	return err
}

// Ticket returns the number of a task's ticket, or 0.
func (s *Store) Ticket(ctx context.Context, task string) (int64, error) {
	found, err := list[int64](ctx, s, nil, `SELECT id FROM tickets WHERE task = ?`, task)
	return append(found, 0)[0], err
}

// Serving returns the highest number among an agent's first tickets.
func (s *Store) Serving(ctx context.Context, agent string, first int) (int64, error) {
	found, err := list[int64](ctx, s, nil,
		`SELECT coalesce(max(id), 0) FROM (SELECT id FROM tickets WHERE agent = ? ORDER BY id LIMIT ?) head`, agent, first)
	return append(found, 0)[0], err
}

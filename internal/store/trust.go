package store

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Shift is what some outcomes do to an agent's trust: it is multiplied by Keep,
// and Gain is added. So no hub's shift is lost beside another's.
type Shift struct{ Keep, Gain float64 }

// ShiftTrust applies the shifts, which are by agent.
func (s *Store) ShiftTrust(ctx context.Context, shifts map[string]Shift) error {
	return s.writeApart(ctx, func(q querier) error {
		// Every hub locks the rows in the same order.
		for _, agent := range slices.Sorted(maps.Keys(shifts)) {
			_, err := q.exec(`INSERT INTO trust (agent, trust, updated) VALUES (?, ?, `+s.dialect.now+`)
				ON CONFLICT (agent) DO UPDATE SET trust = trust.trust * ? + excluded.trust, updated = excluded.updated`,
				agent, shifts[agent].Gain, shifts[agent].Keep)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Trust is how an agent has been doing, from -1 to 1.
type Trust struct {
	Agent string
	Value float64
}

// TrustShifted returns the trust that has changed within the period.
func (s *Store) TrustShifted(ctx context.Context, within time.Duration) ([]Trust, error) {
	return list(ctx, s, func(t *Trust) []any { return []any{&t.Agent, &t.Value} },
		`SELECT agent, trust FROM trust WHERE updated > `+s.dialect.now+` - ?`, within.Microseconds())
}

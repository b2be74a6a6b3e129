package store

import (
	"context"
	"time"
)

// Renew extends a hub's claim on the tasks that it owns.
func (s *Store) Renew(ctx context.Context, hub string, until time.Time) error {
	return s.run(ctx, `INSERT INTO leases (hub, expires) VALUES (?, ?) ON CONFLICT (hub) DO UPDATE SET expires = excluded.expires`,
		hub, until.UnixMicro())
}

// Release gives a hub's unfinished tasks up to the next hub, and clears away
// the leases that have run out.
func (s *Store) Release(ctx context.Context, hub string, now time.Time) error {
	return s.run(ctx, `DELETE FROM leases WHERE hub = ? OR expires < ?`, hub, now.UnixMicro())
}

// Owned names a task under way and the hub that was driving it.
type Owned struct{ Task, Owner string }

// Unattended returns the tasks under way that no other living hub owns, oldest
// first.
func (s *Store) Unattended(ctx context.Context, hub string, now time.Time) ([]Owned, error) {
	return list(ctx, s, func(o *Owned) []any { return []any{&o.Task, &o.Owner} },
		`SELECT id, owner FROM tasks
		WHERE state IN ('submitted', 'working') AND state <> 'completed'
		AND owner NOT IN (SELECT hub FROM leases WHERE hub <> ? AND expires > ?)
		ORDER BY updated`, hub, now.UnixMicro())
}

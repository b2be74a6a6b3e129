package store

import (
	"context"
	"time"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/ledger"
)

// Backlog is the work that waits, on all the hubs of a database.
type Backlog struct {
	// Signed and Unsigned count the ledger's entries.
	Signed, Unsigned int64
	// Deliveries are owed to webhooks, the first since OldestDelivery.
	Deliveries     int64
	OldestDelivery time.Time
	// The rest wait for a person.
	Uncertain, Approvals, Reviews int64
}

// Backlog reads only rows that wait, so its cost does not grow with history.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	var entries, oldest int64
	var note []byte
	found, err := list(ctx, s, func(b *Backlog) []any {
		return []any{&note, &entries, &b.Deliveries, &oldest, &b.Uncertain, &b.Approvals, &b.Reviews}
	}, `SELECT (SELECT value FROM settings WHERE name = 'checkpoint'),
		(SELECT coalesce(max(position), 0) FROM ledger) + (SELECT count(*) FROM ledger WHERE position IS NULL),
		(SELECT count(*) FROM outbox),
		coalesce((SELECT created FROM outbox ORDER BY id LIMIT 1), 0),
		(SELECT count(*) FROM tasks WHERE state = ? AND state <> 'completed'),
		(SELECT count(*) FROM approvals WHERE state = ?),
		(SELECT count(*) FROM reviews WHERE state = 'open')`,
		string(handoff.Uncertain), string(handoff.ApprovalPending))
	if err != nil {
		return Backlog{}, err
	}
	b := found[0]
	signed, _ := ledger.ParseCheckpoint(string(note)) // one that is missing or damaged signs nothing
	b.Signed, b.Unsigned = signed.Size, max(0, entries-signed.Size)
	if b.Deliveries > 0 {
		b.OldestDelivery = time.UnixMicro(oldest)
	}
	return b, nil
}

package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// FrozenAfter is how long a hub may hold a lock in PostgreSQL and say nothing.
// The server then ends its connection, so that the other hubs can go on.
const FrozenAfter = 5 * time.Second

// beginGuarded also cuts each wait for a lock short, to be tried again. Otherwise
// a frozen hub's waiting transactions would hold the lock one after another.
var beginGuarded = fmt.Sprintf(
	"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL lock_timeout = %d",
	FrozenAfter.Milliseconds(), FrozenAfter.Milliseconds()/3)

// lock has the hubs on a shared database take turns with what they count, until
// the commit. There is one lock for all of that because a transaction holds
// many ops, which would take several in any order. SQLite has one writer anyway.
func (s *Store) lock(q querier) error {
	if !s.Shared() {
		return nil
	}
	_, err := q.exec(`SELECT pg_advisory_xact_lock(hashtext(current_schema() || ' baton'))`)
	return err
}

// writeApart is [Store.write] for an op that takes locks which other hubs want
// too. With a transaction to itself it holds them briefly, and cannot deadlock.
func (s *Store) writeApart(ctx context.Context, op func(querier) error) error {
	return failure("write to", s.apart.do(ctx, op))
}

// Exclusively runs do while no other hub does under that name. It holds no
// transaction open, because building an index would wait for that.
func (s *Store) Exclusively(ctx context.Context, name string, do func() error) error {
	if !s.Shared() {
		return do()
	}
	conn, err := pgx.ConnectConfig(ctx, s.notices.config)
	if err != nil {
		return failure("read", err)
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, fmt.Sprintf(`SET idle_session_timeout = %d`, FrozenAfter.Milliseconds()))
	for locked := false; err == nil && !locked; {
		if err = conn.QueryRow(ctx, `SELECT pg_try_advisory_lock(hashtext($1))`, name).Scan(&locked); !locked {
			time.Sleep(redialWait)
		}
	}
	if err != nil {
		return failure("read", err)
	}
	done := make(chan error)
	go func() { done <- do() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(FrozenAfter / 5):
			_ = within(ctx, FrozenAfter, conn.Ping) // do meets the same fault
		}
	}
}

package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pressly/goose/v3"
)

const (
	maxBatch = 256
	// patience is how many fruitless yields end a batch.
	patience = 2
	// statementTimeout keeps a dead server from holding every write for ever.
	statementTimeout = 20 * time.Second
	// maxStatements bounds the cache against queries built at run time.
	maxStatements = 128
)

var errClosed = errors.New("the database is closed")

// ErrInDoubt means that the connection broke during a commit, which may or may
// not have happened.
var ErrInDoubt = errors.New("the commit was not answered")

// writer owns the writing connections, each a lane with a goroutine. A lane runs
// all the ops that are waiting in one transaction, so that they share the cost of
// syncing the disk.
type writer struct {
	db       *sql.DB
	dialect  dialect
	maxBatch int
	jobs     chan *job
	stopping chan struct{}
	stop     func()

	// The rest belongs to one lane, which has its own copy of the writer.
	ctx        context.Context
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

type job struct {
	op   func(querier) error
	err  error
	done chan struct{}
}

func startWriter(db *sql.DB, d dialect, lanes, maxBatch int) *writer {
	w := &writer{db: db, dialect: d, maxBatch: maxBatch, jobs: make(chan *job), stopping: make(chan struct{})}
	var running sync.WaitGroup
	w.stop = sync.OnceFunc(func() {
		close(w.stopping)
		running.Wait()
	})
	for range lanes {
		lane := *w
		running.Go(lane.loop)
	}
	return w
}

// do waits for op's result even if ctx ends meanwhile: a caller that left
// early could not know whether its write happened.
func (w *writer) do(ctx context.Context, op func(querier) error) error {
	j := &job{op: op, done: make(chan struct{})}
	select {
	case w.jobs <- j:
		<-j.done
		return j.err
	case <-w.stopping:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *writer) loop() {
	defer w.disconnect()
	for {
		select {
		case first := <-w.jobs:
			w.finish(w.gather(first), time.Now())
		case <-w.stopping:
			return
		}
	}
}

// gather returns first and the jobs that come with it. It yields to goroutines
// that are about to add theirs, for as long as that brings more: a commit costs
// far more than an op, and with nothing else to run, yielding takes no time.
func (w *writer) gather(first *job) []*job {
	batch := []*job{first}
	for idle := 0; len(batch) < w.maxBatch && idle <= patience; {
		select {
		case j := <-w.jobs:
			batch, idle = append(batch, j), 0
		default:
			idle++
			runtime.Gosched()
		}
	}
	return batch
}

func (w *writer) finish(batch []*job, began time.Time) {
	culprit, err := w.transact(batch)
	if culprit != nil && len(batch) > 1 || lostALock(err) && time.Since(began) < statementTimeout {
		// One op's fault must not fail the others, and a lock may be free by now.
		for _, j := range batch {
			w.finish([]*job{j}, began)
		}
		return
	}
	for _, j := range batch {
		if err != nil {
			j.err = err
		}
		close(j.done)
	}
}

// lostALock reports a deadlock, or a wait for a lock that timed out.
func lostALock(err error) bool {
	fault, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (fault.Code == "40P01" || fault.Code == "55P03")
}

// transact returns the job whose op failed, if it was an op that did.
func (w *writer) transact(batch []*job) (*job, error) {
	w.ctx = context.Background()
	if w.dialect.goose == goose.DialectPostgres {
		var cancel context.CancelFunc
		w.ctx, cancel = context.WithTimeout(w.ctx, statementTimeout)
		defer cancel()
	}
	if err := w.begin(); err != nil {
		return nil, err
	}
	for _, j := range batch {
		if j.err = j.op(w); j.err != nil && !isAnswer(j.err) {
			w.rollback()
			return j, j.err
		}
	}
	err := w.control("COMMIT")
	if err == nil {
		return nil, nil
	}
	w.rollback()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); w.dialect.goose == goose.DialectPostgres && (!ok || refusal.SeverityUnlocalized != "ERROR") {
		err = fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	return nil, err
}

// begin tries twice, because a server restart shows only when the old
// connection is next used.
func (w *writer) begin() (err error) {
	for range 2 {
		if w.conn == nil {
			if w.conn, err = w.db.Conn(w.ctx); err != nil {
				return err
			}
			w.statements = map[string]*sql.Stmt{}
		}
		if err = w.control(w.dialect.begin); err == nil {
			return nil
		}
		w.rollback()
	}
	return err
}

// control begins or commits. PostgreSQL gets plain text, which may be two statements.
func (w *writer) control(statement string) (err error) {
	if w.dialect.goose == goose.DialectPostgres {
		_, err = w.conn.ExecContext(w.ctx, statement)
	} else {
		_, err = w.exec(statement)
	}
	return err
}

// rollback ends the transaction, if the fault has not ended it already.
func (w *writer) rollback() {
	if w.dialect.goose != goose.DialectPostgres {
		_, _ = w.exec("ROLLBACK")
		return
	}
	// A remote connection is in an unknown state after a fault, so it is
	// thrown away instead of pooled.
	_ = w.conn.Raw(func(any) error { return driver.ErrBadConn })
	w.conn = nil
}

func (w *writer) disconnect() {
	if w.conn == nil {
		return
	}
	for _, statement := range w.statements {
		_ = statement.Close()
	}
	_ = w.conn.Close()
}

func (w *writer) prepared(query string) (*sql.Stmt, error) {
	if statement := w.statements[query]; statement != nil {
		return statement, nil
	}
	if len(w.statements) == maxStatements {
		for _, statement := range w.statements {
			_ = statement.Close()
		}
		clear(w.statements)
	}
	statement, err := w.conn.PrepareContext(w.ctx, w.dialect.spell(query))
	if err == nil {
		w.statements[query] = statement
	}
	return statement, err
}

func (w *writer) exec(query string, args ...any) (int64, error) {
	statement, err := w.prepared(query)
	if err != nil {
		return 0, err
	}
	return affected(statement.ExecContext(w.ctx, w.dialect.admit(args)...))
}

func (w *writer) query(query string, args ...any) (*sql.Rows, error) {
	statement, err := w.prepared(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(w.ctx, w.dialect.admit(args)...)
}

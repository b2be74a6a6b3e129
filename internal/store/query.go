package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"
	"time"
)

// querier runs queries that are written with question marks.
type querier interface {
	// exec returns the number of rows changed.
	exec(query string, args ...any) (int64, error)
	query(query string, args ...any) (*sql.Rows, error)
}

// pool is the querier for reads.
type pool struct {
	ctx     context.Context
	db      *sql.DB
	dialect dialect
}

func (p pool) exec(query string, args ...any) (int64, error) {
	return affected(p.db.ExecContext(p.ctx, p.dialect.spell(query), p.dialect.admit(args)...))
}

func (p pool) query(query string, args ...any) (*sql.Rows, error) {
	return p.db.QueryContext(p.ctx, p.dialect.spell(query), p.dialect.admit(args)...)
}

// transaction is the querier for work that does not go through the writer.
type transaction struct {
	pool
	tx *sql.Tx
}

func (t transaction) exec(query string, args ...any) (int64, error) {
	return affected(t.tx.ExecContext(t.ctx, t.dialect.spell(query), t.dialect.admit(args)...))
}

func (t transaction) query(query string, args ...any) (*sql.Rows, error) {
	return t.tx.QueryContext(t.ctx, t.dialect.spell(query), t.dialect.admit(args)...)
}

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// all returns a value for each row. fields says where a row's columns go; nil
// means that the one column is the value.
func all[T any](q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.query(query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var values []T
	for rows.Next() {
		var value T
		into := []any{&value}
		if fields != nil {
			into = fields(&value)
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// one reads a single value, or returns [sql.ErrNoRows].
func one[T any](q querier, value *T, query string, args ...any) error {
	values, err := all[T](q, nil, query, args...)
	if err != nil {
		return err
	}
	if len(values) == 0 {
		return sql.ErrNoRows
	}
	*value = values[0]
	return nil
}

// readTimeout keeps a server that has vanished from holding a read for ever.
const readTimeout = time.Minute

// list is [all] as a read of its own.
func list[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) (values []T, err error) {
	if s.Shared() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	err = s.read(ctx, func(q querier) (err error) {
		values, err = all(q, fields, query, args...)
		return err
	})
	return values, err
}

// records decodes the JSON in a query's one column.
func records[T any](ctx context.Context, s *Store, query string, args ...any) ([]T, error) {
	bodies, err := list[[]byte](ctx, s, nil, query, args...)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(bodies))
	for i, body := range bodies {
		if err := json.Unmarshal(body, &values[i]); err != nil {
			return nil, failure("read", err)
		}
	}
	return values, nil
}

// run is one statement as a write of its own.
func (s *Store) run(ctx context.Context, query string, args ...any) error {
	return s.write(ctx, func(q querier) error {
		_, err := q.exec(query, args...)
		return err
	})
}

// where gathers a query's conditions.
type where struct {
	terms []string
	args  []any
}

func (w *where) and(term string, args ...any) {
	w.terms = append(w.terms, term)
	w.args = append(w.args, args...)
}

// equal adds "column = value", unless value is empty.
func (w *where) equal(column, value string) {
	if value != "" {
		w.and(column+" = ?", value)
	}
}

// in adds "column IN (values)". There must be at least one value.
func in[T ~string](w *where, column string, values []T) {
	w.terms = append(w.terms, column+" IN (?"+strings.Repeat(", ?", len(values)-1)+")")
	for _, value := range values {
		w.args = append(w.args, string(value))
	}
}

func (w *where) String() string {
	if len(w.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.terms, " AND ")
}

func nullIfEmpty(text string) any {
	if text == "" {
		return nil
	}
	return text
}

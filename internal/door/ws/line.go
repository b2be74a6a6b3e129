package ws

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/baton/baton/internal/dispatch"
	"github.com/baton/baton/internal/fleet"
	"github.com/baton/baton/internal/store"
)

const hangUpWait = 500 * time.Millisecond

var errReplaced = errors.New("the same process connected again")

// lineName has the owner in it, so that a name's next owner hears nothing that
// was meant for its last.
type lineName struct{ owner, name string }

// line reaches one agent, through whichever connection it has.
type line struct {
	lineName
	door *Door
	// listed lines are the fleet's. It is guarded by the door's mutex.
	listed bool

	mu sync.Mutex
	// claimant is the connection that has the name, and conn is that one too once
	// it has registered.
	claimant, conn *conn
	// left is when the last connection ended.
	left time.Time
	// presence is the latest that a shared database says of the agent.
	presence store.Presence
	// runs are the attempts being followed, by task.
	runs map[string]*run
	// changed, if anyone waits, is closed when conn or presence changes.
	changed chan struct{}
}

// Line returns the line to the owner's agent of that name, for the fleet.
func (d *Door) Line(owner, name string) fleet.Connection {
	d.mu.Lock()
	defer d.mu.Unlock()
	l := d.line(lineName{owner, name})
	l.listed = true
	return l
}

func (d *Door) line(name lineName) *line {
	if d.lines[name] == nil {
		d.lines[name] = &line{lineName: name, door: d}
	}
	return d.lines[name]
}

// claim reserves a name for c, if it is free or soon becomes so: a client that
// hangs up and dials again can be back before the hub has noticed.
func (d *Door) claim(name lineName, c *conn) (*line, error) {
	l, holder := d.tryClaim(name, c)
	if holder != nil {
		select {
		case <-holder.Context().Done():
			l, holder = d.tryClaim(name, c)
		case <-time.After(hangUpWait):
		}
	}
	if holder != nil {
		return nil, errConnected
	}
	if d.hub.Store.Shared() {
		if err := c.awaitVacancy(l); err != nil {
			d.abandon(l, c)
			return nil, err
		}
	}
	return l, nil
}

// tryClaim lets only the process that holds a name take it over, which it does
// when it knows before the hub that its socket is dead.
func (d *Door) tryClaim(name lineName, c *conn) (l *line, holder *conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l = d.line(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.claimant; old != nil && old.Context().Err() == nil {
		if c.instance == "" || c.instance != old.instance {
			return nil, old
		}
		old.Drop(errReplaced)
	}
	l.claimant = c
	return l, nil
}

// abandon gives up a claim whose registration was refused.
func (d *Door) abandon(l *line, c *conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claimant == c {
		if l.claimant = nil; !l.listed && l.presence.Epoch == 0 {
			delete(d.lines, l.lineName)
		}
	}
}

func (l *line) connect(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.epoch < l.presence.Epoch {
		c.Drop(errReplaced)
	} else if l.claimant == c {
		l.conn = c
		l.wake()
	}
}

func (l *line) release(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claimant == c {
		l.claimant = nil
		l.door.stir()
	}
	if l.conn == c {
		l.conn, l.left = nil, time.Now()
		l.wake()
	}
}

// wake is called with the mutex held.
func (l *line) wake() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// look returns the agent's connection, or nil, and a channel that says when to
// look again.
func (l *line) look() (*conn, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	if l.conn != nil && l.conn.lapsed() {
		return nil, l.changed
	}
	return l.conn, l.changed
}

// Absence implements [fleet.Connection].
func (l *line) Absence() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch elsewhere := l.holder() != ""; {
	case elsewhere && l.presence.Leaving, l.conn != nil && l.conn.leaving.Load():
		return "it is shutting down"
	case elsewhere, l.conn != nil:
		return ""
	case l.left.IsZero():
		return "not connected"
	}
	return "not connected since " + l.left.UTC().Format(time.RFC3339)
}

// await returns a connection that takes tasks, once there is one, unless another
// replica comes to have it.
func (l *line) await(ctx context.Context) (*conn, error) {
	for {
		c, changed := l.look()
		if hub := l.Holder(); hub != "" {
			return nil, &dispatch.Error{Outcome: dispatch.NotDelivered, Elsewhere: hub}
		}
		var greeted <-chan struct{}
		if c != nil && !c.leaving.Load() && c.Context().Err() == nil {
			greeted = c.greeted
		}
		select {
		case <-greeted:
			return c, nil
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// track has the agent's updates about r's task go to r, until end is called.
func (l *line) track(r *run) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.runs == nil {
		l.runs = map[string]*run{}
	}
	l.runs[r.Task] = r
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.runs[r.Task] == r {
			delete(l.runs, r.Task)
		}
		close(r.over)
	}
}

func (l *line) run(task string) *run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.runs[task]
}

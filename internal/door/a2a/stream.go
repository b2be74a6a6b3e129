package a2a

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/task"
	"github.com/baton/baton/internal/wire"
)

// heartbeatEvery is well within the 5 silent seconds that Python's clients allow.
const heartbeatEvery = 2 * time.Second

// streamSend streams what follows from a message, until the task is over or needs
// its caller.
func (c *call) streamSend(ctx context.Context, w *task.Watcher, out replier) error {
	if seen, err := c.lastEventID(); err == nil && seen > 0 {
		// The last status always comes as an update: some clients read no others.
		w.Rewind(min(seen, w.Now().Seq-1))
	}
	return (&stream{call: c, watcher: w, out: out, over: handoff.State.Settled}).run(ctx)
}

// subscribe streams a task until it is terminal. Only a caller that is resuming a
// stream may follow one that already is.
func (c *call) subscribe(ctx context.Context, w *task.Watcher, out replier) error {
	seen, err := c.lastEventID()
	if err != nil {
		return err
	}
	if seen > 0 {
		w.Rewind(seen)
	}
	if t := w.Here(); t.State.Terminal() {
		return refuse(wire.UnsupportedOperation, "task %s is %s, and has no more events: get the task instead", t.ID, t.State)
	}
	return (&stream{call: c, watcher: w, out: out, over: handoff.State.Terminal}).run(ctx)
}

// lastEventID returns the id of the last event that the caller has seen, or 0.
func (c *call) lastEventID() (int, error) {
	text := c.request.Header.Get("Last-Event-Id")
	if text == "" {
		return 0, nil
	}
	seen, err := strconv.Atoi(text)
	if err != nil || seen < 0 {
		return 0, refuse(wire.InvalidParams, "Last-Event-ID is %.40q: give the id of an event in this task's stream", text)
	}
	return max(seen, 1), nil
}

// stream sends a task as of its watcher's place, and then each event after it.
type stream struct {
	*call
	watcher *task.Watcher
	out     replier
	// over reports whether the stream ends in a state.
	over func(handoff.State) bool

	// held has the ids of the artifacts whose chunks are kept back to be joined.
	held    map[string]bool
	scratch []byte
	// due is when a heartbeat must go, unless an event does.
	due time.Time
}

func (s *stream) run(ctx context.Context) error {
	opening := s.watcher.Here()
	if err := s.emit(opening.Seq, s.snapshot(opening)); err != nil {
		return err
	}
	for {
		if err := s.out.flush(); err != nil {
			return err
		}
		events, err := s.next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if ended, err := s.relay(events); err != nil {
			return err
		} else if ended {
			return s.out.flush()
		}
	}
}

// next waits for events, and sends heartbeats meanwhile.
func (s *stream) next(ctx context.Context) ([]handoff.Event, error) {
	for {
		if !time.Now().Before(s.due) {
			s.due = time.Now().Add(heartbeatEvery)
			if err := s.out.heartbeat(); err != nil {
				return nil, err
			}
		}
		quiet, cancel := context.WithDeadline(ctx, s.due)
		events, err := s.watcher.Next(quiet)
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return events, err
		}
	}
}

// relay sends a batch of events, and reports whether they end the stream.
func (s *stream) relay(events []handoff.Event) (ended bool, err error) {
	last := events[len(events)-1]
	if last.State.Settled() {
		events = events[:len(events)-1]
	}
	t := s.watcher.Latest()
	for _, e := range events {
		if s.who.JoinArtifacts && e.Artifact != nil {
			if s.held == nil {
				s.held = map[string]bool{}
			}
			s.held[e.Artifact.ID] = true
			continue
		}
		if s.who.JoinArtifacts && !e.State.Settled() {
			// The clients that mangle chunks also join progress notes into the answer.
			e.Message = nil
		}
		if err := s.emit(e.Seq, update(t, e)); err != nil {
			return false, err
		}
	}
	if !last.State.Settled() {
		return false, nil
	}
	return s.over(last.State), s.settle(last)
}

// settle sends the artifacts that were held, and the status that the task rests in.
func (s *stream) settle(e handoff.Event) error {
	t := s.watcher.Here()
	if len(s.held) > 0 {
		for _, a := range joined(t.Artifacts) {
			if !s.held[a.ID] {
				continue
			}
			if err := s.emit(0, update(t, handoff.Event{Artifact: &a, LastChunk: true})); err != nil {
				return err
			}
		}
		clear(s.held)
	}
	for _, shown := range resting(t, e) {
		shown.Final = s.over(shown.Event.State)
		if err := s.emit(shown.Event.Seq, shown); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) emit(id int, r wire.Result) error {
	result, err := wire.AppendResult(s.scratch[:0], s.dialect, r)
	if err != nil {
		return err
	}
	// One large event must not pin its buffer for the life of the stream.
	if cap(result) <= 4*resultSize {
		s.scratch = result
	}
	s.due = time.Now().Add(heartbeatEvery)
	return s.out.event(id, result)
}

package dispatch

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/baton/baton/handoff"
)

// Handler is an agent that runs inside the hub's process.
type Handler interface {
	// Handle does one task, or one turn of it. It is called concurrently, and
	// should return once ctx ends. An error or a panic fails the task with its
	// message, which the caller sees.
	Handle(ctx context.Context, call Call) (Answer, error)
}

// HandlerFunc makes a function a [Handler].
type HandlerFunc func(ctx context.Context, call Call) (Answer, error)

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, call Call) (Answer, error) { return f(ctx, call) }

// Call is a task as a [Handler] gets it. A test can build one directly; Stream
// and Progress then do nothing.
type Call struct {
	// Text is the message's text parts, a line each.
	Text string
	// Parts are the whole message: its text, files and data.
	Parts []handoff.Part
	// Metadata is the caller's own.
	Metadata handoff.Metadata
	// Brief has the task's id, the chosen skill and the handoff's context.
	handoff.Brief
	// Session is a key under which to keep a conversation's state. It is the
	// same for every task that one caller sends to this agent in one session,
	// and is never shared between callers.
	Session string
	// Reply is true when Text answers the question that the handler asked with
	// [Answer.NeedsInput].
	Reply bool
	// OutputModes are the media types that the caller would like back.
	OutputModes []string

	send func(handoff.Event)
}

// Stream sends the next piece of the answer now. Pieces are joined with nothing
// between them. It does nothing once Handle has returned or its context ended.
func (c Call) Stream(text string) {
	if c.send != nil && text != "" {
		c.send(handoff.Event{Artifact: &handoff.Artifact{Parts: []handoff.Part{{Text: text}}}})
	}
}

// Progress tells the caller how the work is going, and holds off the idle
// timeout. The note is no part of the answer.
func (c Call) Progress(note string) {
	if c.send != nil {
		c.send(handoff.Event{State: handoff.Working, Message: newMessage([]handoff.Part{{Text: note}})})
	}
}

// Answer is what a [Handler] returns.
type Answer struct {
	// Text is the whole answer. After [Call.Stream] it may be left empty; if it
	// is set, it takes the place of what was streamed and is never doubled.
	Text string
	// Parts follow Text: files, data and further text.
	Parts []handoff.Part
	// NeedsInput makes Text and Parts a question. The task waits, and the
	// caller's reply arrives as another [Call] for the same task.
	NeedsInput bool
}

// NewLocal returns the agent that h implements.
func NewLocal(h Handler) Agent { return &local{handler: h} }

type local struct {
	handler Handler
	// running maps a task id to its *run.
	running sync.Map
}

// run is one call of the handler.
type run struct {
	cancel context.CancelCauseFunc
	// done is closed once answer and err are set.
	done   chan struct{}
	answer Answer
	err    error
}

var errCanceled = fmt.Errorf("the task was canceled: %w", context.Canceled)

// Send implements [Agent].
func (l *local) Send(ctx context.Context, req Request, emit Emit) error {
	if cause := context.Cause(ctx); cause != nil {
		return &Error{Outcome: NotDelivered, Code: CodeInterrupted, Message: "the call ended before the agent began: " + cause.Error(), Cause: cause}
	}
	remote := Remote{Task: cmp.Or(req.Remote.Task, rand.Text()), Context: cmp.Or(req.Remote.Context, rand.Text())}
	working, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &run{cancel: cancel, done: make(chan struct{})}
	l.running.Store(remote.Task, r)

	// Only this goroutine emits, so nothing is emitted after Send returns.
	events := make(chan handoff.Event)
	go l.handle(working, r, remote.Task, Call{
		Text: req.Message.Text(), Parts: slices.Clone(req.Message.Parts), Metadata: req.Message.Metadata.Clone(),
		Brief: req.Brief, Session: remote.Context, Reply: req.Remote.Task != "", OutputModes: req.OutputModes,
		send: func(e handoff.Event) {
			select {
			case events <- e:
			case <-working.Done():
			}
		},
	})

	out := output{id: freshID(req.Known)}
	for update := (Update{Remote: remote}); ; {
		if err := emit(update); err != nil {
			return emitFailed(err)
		}
		if n := len(update.Events); n > 0 && update.Events[n-1].State.Settled() {
			return nil
		}
		select {
		case e := <-events:
			update.Events = out.pass(e)
		case <-ctx.Done():
			return interrupted(ctx)
		case <-r.done:
			switch {
			case r.err == nil:
				update.Events = out.finish(r.answer)
			case errors.Is(context.Cause(working), errCanceled):
				update.Events = []handoff.Event{{State: handoff.Canceled}}
			case ctx.Err() != nil:
				return interrupted(ctx)
			default:
				return &Error{Outcome: Failed, Code: CodeAgentError, Message: r.err.Error(), Cause: r.err}
			}
		}
	}
}

func interrupted(ctx context.Context) *Error {
	cause := context.Cause(ctx)
	return &Error{Outcome: Unknown, Code: CodeInterrupted, Message: "the agent had not finished when the call ended: " + cause.Error(), Cause: cause}
}

func (l *local) handle(ctx context.Context, r *run, task string, call Call) {
	r.err = errors.New("the agent's goroutine exited without an answer")
	defer func() {
		if value := recover(); value != nil {
			r.err = fmt.Errorf("the agent panicked: %v", value)
		}
		l.running.CompareAndDelete(task, r)
		close(r.done)
	}()
	answer, err := l.handler.Handle(ctx, call)
	if err != nil {
		// Formatting here keeps a panic in the error's own method contained.
		r.err = fmt.Errorf("%w", err)
		return
	}
	for _, p := range answer.Parts {
		if _, err := json.Marshal(handoff.Part{Data: p.Data, Metadata: p.Metadata}); err != nil {
			r.err = fmt.Errorf("the agent's answer has data or metadata that is not JSON: %w", err)
			return
		}
	}
	r.answer, r.err = answer, nil
}

// Follow implements [Agent].
func (*local) Follow(context.Context, Request, []handoff.Artifact, Emit) error {
	return &Error{Outcome: Unknown, Code: CodeTaskNotFound, Message: "the agent ran inside a hub process that stopped, so its work cannot be found again"}
}

// Cancel implements [Agent]. The handler confirms by returning an error.
func (l *local) Cancel(ctx context.Context, req Request) error {
	unconfirmed := func(reason string) error {
		return &Error{Outcome: Unknown, Code: CodeCancelUnconfirmed, Message: "cancellation is unconfirmed: " + reason}
	}
	if req.Remote.Task == "" {
		return unconfirmed("the agent has given no task id")
	}
	value, ok := l.running.Load(req.Remote.Task)
	if !ok {
		return nil
	}
	r := value.(*run)
	r.cancel(errCanceled)
	select {
	case <-r.done:
		if r.err == nil && !r.answer.NeedsInput {
			return unconfirmed("the agent finished the work")
		}
		return nil
	case <-ctx.Done():
		return unconfirmed("the agent's handler is still running")
	}
}

// output shapes one turn's answer as an artifact.
type output struct {
	id       string
	streamed strings.Builder
	note     *handoff.Message
}

// freshID names the answer so that it replaces none from an earlier turn.
func freshID(known []handoff.Artifact) string {
	id := "answer"
	for n := 2; slices.ContainsFunc(known, func(a handoff.Artifact) bool { return a.ID == id }); n++ {
		id = "answer-" + strconv.Itoa(n)
	}
	return id
}

// pass completes an event from the running handler.
func (o *output) pass(e handoff.Event) []handoff.Event {
	if e.Artifact != nil {
		e.Artifact.ID, e.Append = o.id, o.streamed.Len() > 0
		o.streamed.WriteString(e.Artifact.Parts[0].Text)
		return []handoff.Event{e}
	}
	if e.Message.Text() == "" || sameMessage(e.Message, o.note) {
		return nil
	}
	o.note = e.Message
	return []handoff.Event{e}
}

func (o *output) finish(answer Answer) []handoff.Event {
	if answer.NeedsInput {
		return []handoff.Event{{State: handoff.InputRequired, Message: newMessage(withText(answer.Text, answer.Parts))}}
	}
	text, extends := strings.CutPrefix(answer.Text, o.streamed.String())
	last := handoff.Event{
		Artifact:  &handoff.Artifact{ID: o.id, Parts: withText(text, answer.Parts)},
		Append:    o.streamed.Len() > 0 && (extends || text == ""),
		LastChunk: true,
	}
	if len(last.Artifact.Parts) == 0 {
		return []handoff.Event{{State: handoff.Completed}}
	}
	return []handoff.Event{last, {State: handoff.Completed}}
}

func withText(text string, parts []handoff.Part) []handoff.Part {
	return slices.Clone(handoff.Handoff{Task: text, Parts: parts}.Content())
}

func newMessage(parts []handoff.Part) *handoff.Message {
	return &handoff.Message{ID: rand.Text(), Parts: parts}
}

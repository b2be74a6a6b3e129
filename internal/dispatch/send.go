package dispatch

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/wire"
)

const (
	firstPoll = 2 * time.Millisecond
	// livelyPoll is the longest wait after a poll that brought news.
	livelyPoll  = 250 * time.Millisecond
	slowestPoll = 2 * time.Second
	// patience is how long an answer such as "no such task" must persist to be
	// believed: an agent's store or replica may lag behind its reply.
	patience = 500 * time.Millisecond
)

// Send implements [Agent].
func (a *A2A) Send(ctx context.Context, req Request, emit Emit) error {
	c := a.newCall(req, wire.SendMessage)
	c.send = wire.Send{IDs: wire.IDs(req.Remote), Message: a.compose(req), OutputModes: req.OutputModes}
	c.extensions = a.activate(req.Message.Extensions)
	w := &work{agent: a, req: req, emit: emit, tracker: newTracker(req.Remote, c.send.Message.ID, req.Known)}
	if req.Remote.Task != "" {
		// The old question, as the agent holds it, tells a stale snapshot from
		// a new question. Without it the reply is still worth sending.
		question, _ := a.get(ctx, req)
		w.reply(question)
	}
	if a.streaming {
		c.method = wire.StreamMessage
	}
	c.send.ReturnImmediately = !a.blocking && !w.undecidable()

	err := a.do(ctx, c, w.receiver(c))
	if err == nil && !w.over() {
		w.pass(c, w.end())
	}
	switch {
	case w.over():
		return w.emitErr.orNil()
	case err != nil && (err.Outcome != Unknown || err.is(CodeInterrupted) || w.remote.Task == ""):
		return err
	case w.remote.Task == "":
		return c.fail(Unknown, CodeConnectionLost, "ended its reply with no answer and no task id", "", "")
	case err == nil && c.method.Streams():
		err = c.fail(Unknown, CodeConnectionLost, "ended its stream before the task finished", "", "")
	}
	return w.follow(ctx, firstPoll, err)
}

// Follow implements [Agent].
func (a *A2A) Follow(ctx context.Context, req Request, known []handoff.Artifact, emit Emit) error {
	if req.Remote.Task == "" {
		return &Error{Outcome: Unknown, Code: CodeTaskNotFound, Message: "the agent never gave a task id, so its work cannot be found again"}
	}
	w := &work{agent: a, req: req, emit: emit, tracker: newTracker(req.Remote, req.Message.ID, known)}
	return w.follow(ctx, 0, nil)
}

// Cancel implements [Agent].
func (a *A2A) Cancel(ctx context.Context, req Request) error {
	unconfirmed := func(reason string, cause error) error {
		return &Error{Outcome: Unknown, Code: CodeCancelUnconfirmed, Message: "cancellation is unconfirmed: " + reason, Cause: cause}
	}
	if req.Remote.Task == "" {
		return unconfirmed("the agent has given no task id", nil)
	}
	task, err := a.fetch(ctx, a.newCall(req, wire.CancelTask))
	if err != nil {
		// Canceling twice is an error, though the task is as wanted.
		if err.Outcome == Failed {
			if task, _ = a.get(ctx, req); task != nil && task.State == handoff.Canceled {
				return nil
			}
		}
		return unconfirmed(err.Message, err)
	}
	// Some agents answer at once and stop a moment later.
	for delay := firstPoll; !task.State.Terminal() && delay < 2*patience && sleep(ctx, delay); delay *= 2 {
		if later, _ := a.get(ctx, req); later != nil {
			task = later
		}
	}
	if task.State != handoff.Canceled {
		return unconfirmed(fmt.Sprintf("the agent's task is %s", wire.StateName(wire.V03, task.State)), nil)
	}
	return nil
}

func (a *A2A) newCall(req Request, method wire.Method) *call {
	return &call{method: method, task: req.Remote.Task, userToken: req.UserToken, access: access{delegation: req.Brief.Delegation}}
}

// compose returns the caller's message with the brief added.
func (a *A2A) compose(req Request) handoff.Message {
	m := req.Message
	m.FromCaller = true
	if m.ID == "" {
		m.ID = rand.Text()
	}
	m.Metadata = make(handoff.Metadata, len(req.Message.Metadata)+2)
	if req.Brief.Skill != "" {
		m.Metadata["skill"] = req.Brief.Skill
	}
	maps.Copy(m.Metadata, req.Message.Metadata)
	m.Metadata[handoff.Extension] = req.Brief
	if a.contextAsText {
		if text := req.Brief.String(); text != "" {
			m.Parts = append(slices.Clip(m.Parts), handoff.Part{Text: text})
		}
	}
	return m
}

// activate returns the extensions to name in the request's header.
func (a *A2A) activate(used []string) []string {
	uris := slices.DeleteFunc(slices.Clone(used), func(uri string) bool { return !isToken(uri) })
	if a.declaresHandoff && !slices.Contains(uris, handoff.Extension) {
		uris = append(uris, handoff.Extension)
	}
	return uris
}

func (a *A2A) get(ctx context.Context, req Request) (*wire.Task, *Error) {
	return a.fetch(ctx, a.newCall(req, wire.GetTask))
}

// fetch makes a call that returns a task.
func (a *A2A) fetch(ctx context.Context, c *call) (*wire.Task, *Error) {
	r, err := a.fetchResult(ctx, c)
	return r.Snapshot, err
}

func (a *A2A) fetchResult(ctx context.Context, c *call) (result wire.Result, _ *Error) {
	err := a.do(ctx, c, func(r *wire.Result) bool {
		if r != nil {
			result = *r
		}
		return r == nil
	})
	if err == nil && result.Snapshot == nil {
		err = c.fail(Unknown, CodeInvalidReply, "answered "+c.method.Name(c.dialect)+" with something other than a task", "", "")
	}
	return result, err
}

// work is one task being followed.
type work struct {
	*tracker
	agent *A2A
	req   Request
	emit  Emit
	// emitErr is set once emit has refused an update.
	emitErr *Error
}

func (w *work) over() bool { return w.emitErr != nil || w.state.Settled() }

func (w *work) receiver(c *call) receiver {
	return func(r *wire.Result) bool {
		if r == nil {
			return w.pass(c, Update{Remote: w.remote})
		}
		return w.pass(c, w.apply(r))
	}
}

// pass emits u, and reports whether there is more to learn.
func (w *work) pass(c *call, u Update) bool {
	for i, warning := range u.Warnings {
		u.Warnings[i] = c.access.quote(warning)
	}
	// The reason for a failure becomes an error, and may quote the request.
	if w.state == handoff.Failed || w.state == handoff.Rejected || w.state == handoff.AuthRequired {
		if reason := w.message; reason != nil {
			for i := range reason.Parts {
				reason.Parts[i].Text = c.access.scrub(reason.Parts[i].Text)
			}
		}
	}
	if err := w.emit(u); err != nil {
		w.emitErr = emitFailed(err)
	}
	return !w.over()
}

func emitFailed(err error) *Error {
	return &Error{Outcome: Unknown, Code: CodeInterrupted, Message: "the hub stopped following the agent's work", Cause: err}
}

// follow polls until the task settles, and subscribes where it can. It rides
// out an unreachable agent for as long as ctx lasts. trouble is what made it
// necessary, if anything went wrong.
func (w *work) follow(ctx context.Context, delay time.Duration, trouble *Error) error {
	subscribe := w.agent.streaming
	var doubted time.Time
	for ; sleep(ctx, delay); delay = min(max(delay*3/2, firstPoll), slowestPoll) {
		w.req.Remote = w.remote
		c := w.agent.newCall(w.req, wire.GetTask)
		result, err := w.agent.fetchResult(ctx, c)
		if err == nil {
			heard := w.heard
			u := w.apply(&result)
			if !w.pass(c, u) {
				return w.emitErr.orNil()
			}
			if len(u.Events) > 0 {
				delay = min(delay, livelyPoll)
			}
			if w.stale != nil && (w.undecidable() || w.replying && !heard && w.ownIndex(w.stale.History) < 0) {
				w.heard = heard
				err = c.fail(Unknown, CodeConnectionLost, "shows no sign of having received the reply", "", "")
			} else if doubted = (time.Time{}); subscribe && w.stale == nil {
				if subscribe = w.subscribe(ctx, c); w.over() {
					return w.emitErr.orNil()
				}
			}
		}
		switch {
		case err == nil || ctx.Err() != nil:
		case err.is(CodeReplyTooLarge):
			return err
		case w.stale == nil && passing(err):
			trouble = err
		case doubted.IsZero():
			doubted = time.Now()
		case time.Since(doubted) >= patience:
			return lostTrack(err)
		}
	}
	cause := context.Cause(ctx)
	message := fmt.Sprintf("the agent's task was still %s when the call ended: %v", w.lastSeen(), cause)
	if trouble != nil {
		message += ". Earlier, " + trouble.Message
	}
	return &Error{Outcome: Unknown, Code: CodeInterrupted, Message: message, Cause: cause}
}

// passing reports whether err is what an agent that is briefly down gives.
func passing(err *Error) bool {
	return err.is(CodeUnreachable, CodeConnectTimeout, CodeConnectionLost, CodeGateway, CodeBusy, CodeCredentials)
}

func lostTrack(err *Error) *Error {
	message := "the outcome is unknown because " + err.Message
	if err.is(CodeTaskNotFound, CodeWrongMethod, CodeUnsupported) {
		message += ". It may have restarted; if it keeps no tasks, set blocking: true for it"
	}
	return &Error{Outcome: Unknown, Code: err.Code, Message: message, Cause: err}
}

// subscribe follows the task's stream where the last poll went, and reports
// whether that is worth doing again. A subscription is of use only if it opens
// with a snapshot, as 1.0 requires: otherwise chunks sent since the poll would
// be missing from the middle of the answer.
func (w *work) subscribe(ctx context.Context, c *call) (again bool) {
	if c.dialect != wire.V1 || c.endpoint.refusesStream.Load() {
		return false
	}
	c.method = wire.Subscribe
	each := w.receiver(c)
	// However the subscription ends, the next poll finds out the truth.
	_ = w.agent.authorized(ctx, c, func(r *wire.Result) bool {
		again = again || r != nil && r.Snapshot != nil
		return (again || r == nil) && each(r)
	})
	return again
}

// sleep reports whether ctx outlasted d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

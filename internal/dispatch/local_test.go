package dispatch_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/dispatch"
)

func local(f dispatch.HandlerFunc) dispatch.Agent { return dispatch.NewLocal(f) }

func TestAHandlersAnswerIsNeverDoubled(t *testing.T) {
	for _, tc := range []struct {
		chunks     []string
		text, want string
	}{
		{nil, "whole", "completed | whole"},
		{nil, "", "completed"},
		{[]string{"a", "b"}, "", "completed | ab"},
		{[]string{"a", "b"}, "ab", "completed | ab"},
		{[]string{"a", "b"}, "abc", "completed | abc"},
		{[]string{"draft"}, "final", "completed | final"},
	} {
		send(t, local(func(_ context.Context, call dispatch.Call) (dispatch.Answer, error) {
			for _, chunk := range tc.chunks {
				call.Progress("writing")
				call.Stream(chunk)
			}
			return dispatch.Answer{Text: tc.text}, nil
		}), request("hi")).want(t, tc.want)
	}
}

func TestAHandlerHoldsAConversation(t *testing.T) {
	var sessions []string
	agent := local(func(_ context.Context, call dispatch.Call) (dispatch.Answer, error) {
		sessions = append(sessions, call.Session)
		if call.Reply {
			return dispatch.Answer{Text: call.Skill + " in " + call.Text}, nil
		}
		call.Stream("draft")
		return dispatch.Answer{Text: "Which currency?", NeedsInput: true}, nil
	})
	first := send(t, agent, request("hi")).want(t, "input-required: Which currency? | draft")
	reply := request("CAD")
	reply.Remote, reply.Known, reply.Brief.Skill = first.remote, first.artifacts, "vat"
	send(t, agent, reply).want(t, "completed | draft | vat in CAD")
	send(t, agent, request("someone else"))
	if sessions[0] != sessions[1] || sessions[0] == sessions[2] {
		t.Errorf("got the sessions %v", sessions)
	}
}

func TestABrokenHandlerFailsOnlyItsTask(t *testing.T) {
	for want, handle := range map[string]func() (dispatch.Answer, error){
		"no rates":       func() (dispatch.Answer, error) { return dispatch.Answer{}, errors.New("no rates") },
		"panicked: oops": func() (dispatch.Answer, error) { panic("oops") },
		"exited":         func() (_ dispatch.Answer, _ error) { runtime.Goexit(); return },
		"not JSON": func() (dispatch.Answer, error) {
			return dispatch.Answer{Parts: []handoff.Part{{Data: []byte("{")}}}, nil
		},
	} {
		agent := local(func(context.Context, dispatch.Call) (dispatch.Answer, error) { return handle() })
		wantError(t, send(t, agent, request("hi")).err, failed, dispatch.CodeAgentError, want)
	}
}

func TestAHandlerThatIgnoresItsContextHoldsNothingUp(t *testing.T) {
	release, returned := make(chan struct{}), make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	agent := local(func(_ context.Context, call dispatch.Call) (dispatch.Answer, error) {
		defer close(returned)
		cancel()
		<-release
		call.Stream("late")
		return dispatch.Answer{}, nil
	})
	got := &outcome{}
	wantError(t, agent.Send(ctx, request("hi"), got.emit), unknown, dispatch.CodeInterrupted)
	req := dispatch.Request{Remote: got.remote}
	wantError(t, agent.Cancel(ctx, req), unknown, dispatch.CodeCancelUnconfirmed, "still running")
	wantError(t, agent.Follow(t.Context(), req, nil, got.emit), unknown, dispatch.CodeTaskNotFound)
	close(release)
	if <-returned; len(got.events) > 0 {
		t.Errorf("got the late events %v", got.events)
	}
}

func TestCancelEndsAHandlersContext(t *testing.T) {
	agent := local(func(ctx context.Context, _ dispatch.Call) (dispatch.Answer, error) {
		<-ctx.Done()
		return dispatch.Answer{}, ctx.Err()
	})
	got := &outcome{}
	got.err = agent.Send(deadline(t), request("hi"), func(u dispatch.Update) error {
		return errors.Join(agent.Cancel(deadline(t), dispatch.Request{Remote: u.Remote}), got.emit(u))
	})
	got.want(t, "canceled")
}

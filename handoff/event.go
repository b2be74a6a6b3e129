package handoff

import "time"

// State is where a task stands. Except for [Uncertain] and [AwaitingApproval],
// the states are A2A's.
type State string

// The states of a task.
const (
	Submitted     State = "submitted"
	Working       State = "working"
	InputRequired State = "input-required"
	AuthRequired  State = "auth-required"
	// Uncertain means that the agent may or may not have done the work. The
	// task waits for a person to resend or close it.
	Uncertain State = "uncertain"
	// AwaitingApproval means that policy holds a message or an answer until a
	// person decides. Nothing that the caller sends can approve it.
	AwaitingApproval State = "awaiting-approval"
	Completed        State = "completed"
	Failed           State = "failed"
	Canceled         State = "canceled"
	// Rejected means that nothing fitted, a check refused the task, or the
	// agent declined it.
	Rejected State = "rejected"
)

// Terminal reports whether a task in state s can never change again.
func (s State) Terminal() bool {
	return s == Completed || s == Failed || s == Canceled || s == Rejected
}

// Waiting reports whether a task in state s needs a person or its caller.
func (s State) Waiting() bool {
	return s == InputRequired || s == AuthRequired || s == Uncertain || s == AwaitingApproval
}

// Settled reports whether a task in state s is terminal or waiting: nothing
// more happens to it by itself.
func (s State) Settled() bool { return s.Terminal() || s.Waiting() }

// Event is one change to a task: a new status if State is set, and otherwise
// a piece of an artifact. A task is the sum of its events.
type Event struct {
	// Seq counts a task's events from 1. The hub sets it, and Time.
	Seq  int       `json:"seq,omitempty"`
	Time time.Time `json:"time,omitzero"`

	State State `json:"state,omitempty"`
	// Message comes with a status: progress, a question, a reason or an answer.
	Message *Message `json:"message,omitempty"`
	// Gap marks where the hub lost sight of the agent for a while. The state and
	// the artifacts are made whole afterwards, but progress notes may be missing.
	Gap bool `json:"gap,omitempty"`

	Artifact *Artifact `json:"artifact,omitempty"`
	// Append adds Artifact's parts to the artifact with the same id. Otherwise
	// Artifact replaces it, and one with no parts withdraws it.
	Append    bool `json:"append,omitempty"`
	LastChunk bool `json:"last_chunk,omitempty"`

	// Metadata is what the agent attached to the event.
	Metadata Metadata `json:"metadata,omitempty"`
}

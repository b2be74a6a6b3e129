package handoff

import "time"

// SignalKind names something worth a person's attention.
type SignalKind string

// The kinds of signal.
const (
	// SignalLowConfidence is a task routed with less confidence than the
	// handoff, or the hub's config, requires.
	SignalLowConfidence SignalKind = "low_confidence"
	// SignalLowMargin is a task routed by a narrow lead.
	SignalLowMargin SignalKind = "low_margin"
	// SignalConflict is a task that went elsewhere when its caller last sent it.
	SignalConflict SignalKind = "conflict"
	// SignalDrift is an agent chosen for so many different skills that its card
	// may be too general.
	SignalDrift SignalKind = "capability_drift"
	// SignalHumanReview is an answer that met its handoff's review condition.
	SignalHumanReview SignalKind = "human_review"
	// SignalBlocked is an action that policy refused.
	SignalBlocked SignalKind = "policy_block"
	// SignalHalted is an action for which policy stopped its sender.
	SignalHalted SignalKind = "policy_halt"
	// SignalFlagged is an action that policy queued for review.
	SignalFlagged SignalKind = "policy_flag"
	// SignalApprovalRequested is an action that waits for a person.
	SignalApprovalRequested SignalKind = "approval_requested"
	// SignalApprovalDecided is the end of that wait, whatever ended it.
	SignalApprovalDecided SignalKind = "approval_decided"
)

// Signal is an observation about a task. It never alters a dispatch.
type Signal struct {
	Kind   SignalKind `json:"kind"`
	Time   time.Time  `json:"time"`
	Task   string     `json:"task"`
	Agent  string     `json:"agent"`
	Skill  string     `json:"skill,omitempty"`
	Detail string     `json:"detail"`
	// Caller sent the task, and Approval is the id of its approval. They are set
	// in policy's signals.
	Caller   string `json:"caller,omitempty"`
	Approval string `json:"approval,omitempty"`
}

// SignalKinds returns every kind of signal.
func SignalKinds() []SignalKind {
	return []SignalKind{
		SignalLowConfidence, SignalLowMargin, SignalConflict, SignalDrift, SignalHumanReview,
		SignalBlocked, SignalHalted, SignalFlagged, SignalApprovalRequested, SignalApprovalDecided,
	}
}

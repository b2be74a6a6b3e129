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
)

// Signal is an observation about a task. It never alters a dispatch.
type Signal struct {
	Kind   SignalKind `json:"kind"`
	Time   time.Time  `json:"time"`
	Task   string     `json:"task"`
	Agent  string     `json:"agent"`
	Skill  string     `json:"skill,omitempty"`
	Detail string     `json:"detail"`
}

// SignalKinds returns every kind of signal.
func SignalKinds() []SignalKind {
	return []SignalKind{SignalLowConfidence, SignalLowMargin, SignalConflict, SignalDrift, SignalHumanReview}
}

package handoff

import (
	"fmt"
	"time"
)

// Verdict is what a decision came to. The zero value dispatches nothing.
type Verdict string

// The verdicts.
const (
	Routed Verdict = "routed"
	// Abstained means that no skill fitted well enough.
	Abstained Verdict = "abstained"
	// Blocked means that every candidate that fitted was refused by a check.
	Blocked Verdict = "blocked"
)

// Basis is how a decision came by its candidates.
type Basis string

// The bases of a decision.
const (
	// Ranked candidates were scored against the task.
	Ranked Basis = "ranked"
	// Named means that the caller chose the agent.
	Named Basis = "named"
	// Stayed means that a follow-up stayed with its session's agent.
	Stayed Basis = "stayed"
	// Switched means that another agent clearly fitted a follow-up better.
	Switched Basis = "switched"
	// Reply means that the message answers the agent's question.
	Reply Basis = "reply"
	// Fallback means that an earlier attempt failed.
	Fallback Basis = "fallback"
	// Resend means that a person had an uncertain attempt sent again.
	Resend Basis = "resend"
)

// Decision is the record of one choice, with everything needed to make it
// again. Every attempt, and every refusal, has one.
type Decision struct {
	Time    time.Time `json:"time"`
	Basis   Basis     `json:"basis"`
	Verdict Verdict   `json:"verdict"`
	// Agent and Skill are the choice, if the verdict is Routed.
	Agent string `json:"agent,omitempty"`
	Skill string `json:"skill,omitempty"`
	// Confidence is the probability that the choice is right. It is zero for a
	// decision that scored nothing.
	Confidence float64 `json:"confidence,omitempty"`
	// Code and Reason say why nothing was chosen.
	Code   string `json:"code,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Caveats are the chosen agent's own declared limits.
	Caveats []string `json:"caveats,omitempty"`
	// Ranking holds the candidates, each rejected one with its reason.
	Ranking Ranking `json:"ranking,omitzero"`

	// Seen is the state of the hub that the decision rests on.
	Seen Seen `json:"seen"`
}

// Seen is what a decision knew beside the task itself.
type Seen struct {
	// Fleet is the revision of the agents' cards, settings and boundaries.
	Fleet int64 `json:"fleet"`
	// Encoder is the id of the sentence model. It is empty for words alone.
	Encoder string `json:"encoder,omitempty"`
	// Degraded says why the task was ranked by words alone although a model
	// was wanted.
	Degraded string `json:"degraded,omitempty"`
	// Lessons is the name of the learned revision in force.
	Lessons    string     `json:"lessons,omitempty"`
	Thresholds Thresholds `json:"thresholds,omitzero"`
	// Standings are those that were consulted to break a tie.
	Standings map[string]Standing `json:"standings,omitempty"`
	// Unavailable says why each of these agents was taking no tasks.
	Unavailable map[string]string `json:"unavailable,omitempty"`
	// Previous is the session's latest step, for a follow-up.
	Previous *Step `json:"previous,omitempty"`
	// Chain is the agents that delegated down to this task, first to last.
	Chain []string `json:"chain,omitempty"`
	// Unlinked means that an agent sent the task without a delegation token.
	Unlinked bool `json:"unlinked,omitempty"`
}

// Thresholds set where routing abstains and what it flags. A zero field takes
// its default.
type Thresholds struct {
	// MinConfidence is the agent confidence below which routing abstains. It
	// overrides Precision. With neither, it is 0.5.
	MinConfidence float64 `json:"min_confidence,omitempty" yaml:"min_confidence"`
	// Precision is the share of routed tasks that should be right. The hub
	// picks the confidence threshold that gives it.
	Precision float64 `json:"precision,omitempty" yaml:"precision"`
	// MinScore is a score below which no skill fits.
	MinScore float64 `json:"min_score,omitempty" yaml:"min_score"`
	// LowMargin is the margin below which a decision is flagged LOW_MARGIN.
	LowMargin float64 `json:"low_margin,omitempty" yaml:"low_margin"`
}

// Summary returns the decision in one line.
func (d Decision) Summary() string {
	if d.Verdict != Routed {
		return fmt.Sprintf("%s: %s", d.Verdict, d.Reason)
	}
	target := Step{Agent: d.Agent, Skill: d.Skill}.String()
	switch d.Basis {
	case Named:
		return target + " (named by the caller)"
	case Reply:
		return target + " (a reply to its question)"
	case Resend:
		return target + " (sent again on request)"
	case Stayed:
		return target + " (a follow-up, which stays: no other agent clearly fits)"
	case Fallback:
		return target + " (the next that fits, after a failed attempt)"
	default:
		return fmt.Sprintf("%s (confidence %.2f)", target, d.Confidence)
	}
}

// Validate reports a threshold that is out of range.
func (t Thresholds) Validate() error {
	if max(t.MinConfidence, t.Precision, t.MinScore, t.LowMargin) > 1 || !(min(t.MinConfidence, t.Precision, t.MinScore, t.LowMargin) >= 0) {
		return Errorf(Invalid, "min_confidence, precision, min_score and low_margin run from 0 to 1: write 0.95 for 95%%")
	}
	return nil
}

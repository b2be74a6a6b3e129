// Package plan decides who should do, or continue, the steps of a task.
//
// [Decide] takes a [Situation] and returns a [Decision]: the incumbent carries
// on alone, works with others, or hands the rest over. [Learned] turns outcomes
// into evidence for later decisions. The package reads no clock, file or
// network, and all its types survive a trip through JSON, so a recorded
// situation is replayed by deciding it again.
package plan

import "time"

// Situation is everything that one decision depends on.
type Situation struct {
	Steps []Step `json:"steps"`
	// Agents describes every agent that a step names as a candidate.
	Agents []Agent `json:"agents"`
	// Incumbent is the agent in charge so far. It is taken to hold every step
	// that the checkpoint gives to nobody. Unset, it is the agent that holds
	// all the held steps, if there is one.
	Incumbent  string     `json:"incumbent,omitempty"`
	Checkpoint Checkpoint `json:"checkpoint,omitzero"`
	// Budget and DeadlineMS bound the whole task, including what the checkpoint
	// has used. Nil means no bound.
	Budget     *float64 `json:"budget,omitempty"`
	DeadlineMS *float64 `json:"deadline_ms,omitempty"`
	// Permissions are required for every step.
	Permissions []string    `json:"permissions,omitempty"`
	Preferences Preferences `json:"preferences,omitzero"`
	// Learned is the evidence so far; [Learned.ReadBy] trims it for recording.
	Learned Learned `json:"learned,omitzero"`
	// Now ages the evidence. Unset, evidence does not fade with time.
	Now time.Time `json:"now,omitzero"`
}

// Step is one requirement of the task.
type Step struct {
	Name string `json:"name"`
	// Needs names the steps that must finish first.
	Needs []string `json:"needs,omitempty"`
	// Weight is the step's size and importance next to the others. Unset, 1.
	Weight float64 `json:"weight,omitempty"`
	// Minimum is the quality below which the step endangers the task. It counts
	// against a route without forbidding it. Unset, 0.55.
	Minimum     *float64 `json:"minimum,omitempty"`
	Permissions []string `json:"permissions,omitempty"`
	// Candidates are the only agents that can be given the step, each once.
	Candidates []Candidate `json:"candidates,omitempty"`
}

// Candidate is an agent's offer for one step.
type Candidate struct {
	Agent string `json:"agent"`
	// Skill is the name that evidence is kept under. Unset, the step's name.
	Skill string `json:"skill,omitempty"`
	// Score is the operator's opinion of the agent at this skill, from 0 (it
	// lacks the skill) to 1. Nil starts from a neutral prior.
	Score *float64 `json:"score,omitempty"`
	// Cost and LatencyMS are for this whole step, from its start. Nil means the
	// step's share of the agent's figure.
	Cost      *float64 `json:"cost,omitempty"`
	LatencyMS *float64 `json:"latency_ms,omitempty"`
	// Confidence is the agent's own, from 0 to 1, if it gave one with a quote.
	Confidence *float64 `json:"confidence,omitempty"`
	// Measured says that the cost and latency were observed rather than
	// promised, so the agent's record of keeping to its quotes does not apply.
	Measured bool `json:"measured,omitempty"`
}

// Agent is what holds for an agent whichever step it takes.
type Agent struct {
	Name string `json:"name"`
	// Cost and LatencyMS are for doing the whole task alone, from its start.
	Cost        float64  `json:"cost,omitempty"`
	LatencyMS   float64  `json:"latency_ms,omitempty"`
	Permissions []string `json:"permissions,omitempty"`
	// Availability is the share of the time that it answers. Unset, 1. At 0 it
	// gets no work.
	Availability *float64 `json:"availability,omitempty"`
	// Load is how busy it is with other work, from 0 to 1.
	Load float64 `json:"load,omitempty"`
	// Parallel says that it runs independent steps at once, not in turn.
	Parallel bool `json:"parallel,omitempty"`
}

// Checkpoint is how far the task has come. The zero value is its start.
type Checkpoint struct {
	Done     []Done    `json:"done,omitempty"`
	InFlight []Work    `json:"in_flight,omitempty"`
	Failed   []Failure `json:"failed,omitempty"`
	// Left names agents that are gone. They need not be among the agents.
	Left []string `json:"left,omitempty"`
	// Owners is the last decision's, so that steps yet to start keep their
	// owner unless there is something to gain.
	Owners    map[string]string `json:"owners,omitempty"`
	Spent     float64           `json:"spent,omitempty"`
	ElapsedMS float64           `json:"elapsed_ms,omitempty"`
}

// Done is a finished step. It is never assigned again.
type Done struct {
	Step string `json:"step"`
	// Agent did it, and need not be among the agents. Unset, the incumbent.
	Agent   string   `json:"agent,omitempty"`
	Quality *float64 `json:"quality,omitempty"`
	// Portability is how much of the result another agent can use. Unset, 0.7.
	Portability *float64 `json:"portability,omitempty"`
}

// Work is a step that was started and is not finished. If its agent has failed
// or left, it describes what that agent left behind.
type Work struct {
	Step string `json:"step"`
	// Agent has the step. Unset, the incumbent.
	Agent    string  `json:"agent,omitempty"`
	Progress float64 `json:"progress,omitempty"`
	// Quality is that of the work so far, if it is known.
	Quality *float64 `json:"quality,omitempty"`
	// Portability is how much of it another agent can use. Unset, 0.7.
	Portability *float64 `json:"portability,omitempty"`
	// RemainingCost and RemainingMS replace the estimates for Agent to finish.
	// They are how a stall or an overrun reaches the planner.
	RemainingCost *float64 `json:"remaining_cost,omitempty"`
	RemainingMS   *float64 `json:"remaining_ms,omitempty"`
	// Pinned forbids moving the step. If Agent cannot continue, the situation
	// is refused as [Stuck].
	Pinned bool `json:"pinned,omitempty"`
	// Previous lists the agents that the step was moved away from. While Agent
	// can continue, the step returns to none of them, each further move must
	// gain more than the last, and [Preferences.MaxMoves] ends the moves.
	Previous []string `json:"previous,omitempty"`
}

// Failure bars an agent from a step, or from all steps if Step is empty.
type Failure struct {
	Agent string `json:"agent"`
	Step  string `json:"step,omitempty"`
}

// Preferences adjust the objective and the search. The zero value suits most.
type Preferences struct {
	// Value is the worth of success next to cost and time. Unset, 1.
	Value float64 `json:"value,omitempty"`
	// RiskTolerance runs from 0, which favours proven agents, to 1. Unset, 0.5.
	RiskTolerance *float64 `json:"risk_tolerance,omitempty"`
	// SwitchMargin is the utility that moving the whole task must gain; moving
	// a part must gain its share. Unset, 0.03.
	SwitchMargin *float64 `json:"switch_margin,omitempty"`
	// Overhead is the friction of one link between two agents. Unset, 0.06.
	Overhead *float64 `json:"overhead,omitempty"`
	// MaxMoves is how often a started step may be taken from an agent that
	// could have continued. Unset, 2.
	MaxMoves int `json:"max_moves,omitempty"`
	// MaxTeam is the most agents that may share the remaining steps. Unset, any.
	MaxTeam int `json:"max_team,omitempty"`
	// Strict refuses as [OverLimit] instead of returning a degraded route.
	Strict bool `json:"strict,omitempty"`
	// Explore gives unproven agents a chance at steps that have not started.
	// The same Seed makes the same draws.
	Explore bool   `json:"explore,omitempty"`
	Seed    uint64 `json:"seed,omitempty,string"`
}

// or returns what p points to, or the fallback.
func or(p *float64, fallback float64) float64 {
	if p == nil {
		return fallback
	}
	return *p
}

package plan

// Mode says what becomes of the incumbent.
type Mode string

// With no incumbent, a single owner is a Handoff and several Collaborate.
const (
	Self        Mode = "self"        // the incumbent does all that remains
	Collaborate Mode = "collaborate" // it does some, and others do the rest
	Handoff     Mode = "handoff"     // one or more others do it all
)

// Decision is the chosen route and what it was chosen over.
type Decision struct {
	Route
	Incumbent string `json:"incumbent,omitempty"`
	// Degraded says that no route was found within the budget and the deadline,
	// and that this one is the least bad.
	Degraded bool `json:"degraded"`
	// Exact says that every possible route was scored.
	Exact bool `json:"exact"`
	// BudgetLeft and TimeLeftMS are what the route had to fit in.
	BudgetLeft *float64 `json:"budget_left,omitempty"`
	TimeLeftMS *float64 `json:"time_left_ms,omitempty"`
	// Done is the finished work, all of which is kept.
	Done []Done `json:"done,omitempty"`
	// Alternatives, best first, are the runners-up, the best route of each other
	// mode, and the route that changes nothing.
	Alternatives []Route     `json:"alternatives,omitempty"`
	Excluded     []Exclusion `json:"excluded,omitempty"`
}

// Route is one way to finish the task. Its figures cover what remains.
type Route struct {
	Mode Mode `json:"mode"`
	// Owners maps each unfinished step to its agent.
	Owners map[string]string `json:"owners"`
	// Switched says that some step changes hands.
	Switched bool `json:"switched"`
	// Schedule has each unfinished step, after the steps that it needs.
	Schedule   []Assignment `json:"schedule"`
	Edges      []Edge       `json:"edges,omitempty"`
	Cost       float64      `json:"cost"`
	LatencyMS  float64      `json:"latency_ms"`
	OverBudget bool         `json:"over_budget,omitempty"`
	Late       bool         `json:"late,omitempty"`
	// Success is the predicted score of the whole task, made from Features.
	Success  float64  `json:"success"`
	Features Features `json:"features"`
	// Utility is the sum of Terms.
	Utility float64 `json:"utility"`
	Terms   Terms   `json:"terms"`
}

// Assignment is one step of a route.
type Assignment struct {
	Step  string `json:"step"`
	Agent string `json:"agent"`
	Skill string `json:"skill"`
	// Needs names the unfinished steps that it waits for.
	Needs []string `json:"needs,omitempty"`
	// Suppliers are the other agents whose results it builds on.
	Suppliers []string `json:"suppliers,omitempty"`
	// From is the agent that held the step, if it changes hands.
	From string `json:"from,omitempty"`
	// Kept and Redone divide the progress of a started step.
	Kept   float64 `json:"kept,omitempty"`
	Redone float64 `json:"redone,omitempty"`
	// Restart says that the work so far is too poor to pass on.
	Restart bool `json:"restart,omitempty"`
	// Quality is the expected score of the step. Prior is what the operator's
	// score alone would predict of the agent.
	Quality      float64 `json:"quality"`
	Prior        float64 `json:"prior"`
	BelowMinimum bool    `json:"below_minimum,omitempty"`
	Cost         float64 `json:"cost"`
	StartMS      float64 `json:"start_ms"`
	FinishMS     float64 `json:"finish_ms"`
	// QuotedCost and QuotedMS are what was promised for the remaining work,
	// before any correction, or 0 if the figures were measured.
	QuotedCost float64 `json:"quoted_cost,omitempty"`
	QuotedMS   float64 `json:"quoted_ms,omitempty"`
}

// Edge is a line of communication: a result passes along it, or the lead
// briefs a part of the team that no result connects it to.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Terms are the signed parts of a route's utility.
type Terms struct {
	Success      float64 `json:"success"`
	Cost         float64 `json:"cost"`
	Latency      float64 `json:"latency"`
	Overrun      float64 `json:"overrun"`      // passing the budget or deadline
	Risk         float64 `json:"risk"`         // relying on thin evidence
	Switching    float64 `json:"switching"`    // taking steps from able agents
	Waste        float64 `json:"waste"`        // discarding their work
	Coordination float64 `json:"coordination"` // links between agents
	Exploration  float64 `json:"exploration"`  // what might be learned
}

func (t Terms) sum() float64 {
	return t.Success + t.Cost + t.Latency + t.Overrun + t.Risk + t.Switching + t.Waste + t.Coordination + t.Exploration
}

// Features are the inputs of the success model.
type Features struct {
	Coverage     float64 `json:"coverage"`     // log odds of the steps' weighted geometric mean quality
	Shortfall    float64 `json:"shortfall"`    // how far the worst step falls below its minimum
	Trust        float64 `json:"trust"`        // how far the owners have beaten their priors
	Synergy      float64 `json:"synergy"`      // how far linked agents have beaten expectations
	Redundancy   float64 `json:"redundancy"`   // how alike the skills of linked agents are
	Coordination float64 `json:"coordination"` // grows from 0 towards 1 with the links
	Load         float64 `json:"load"`         // how busy the owners are
}

// Exclusion says why an agent could not have a step, or any if Step is empty.
type Exclusion struct {
	Agent  string `json:"agent"`
	Step   string `json:"step,omitempty"`
	Reason string `json:"reason"`
}

// Code is the kind of a [Refusal].
type Code string

// The reasons for which there is no decision.
const (
	Invalid    Code = "invalid"    // a bad value or an unknown name
	Empty      Code = "empty"      // there are no steps
	Cyclic     Code = "cyclic"     // steps need each other
	Finished   Code = "finished"   // every step is done
	Impossible Code = "impossible" // no agent can take some step
	Stuck      Code = "stuck"      // a pinned step's agent cannot continue
	OverLimit  Code = "over_limit" // nothing fits, and the preferences are strict
)

// Refusal is the type of every error that [Decide] and [Check] return.
type Refusal struct {
	Code Code `json:"code"`
	// Path is the place in the situation's JSON, such as "steps[2].needs".
	Path   string `json:"path,omitempty"`
	Reason string `json:"reason"`
}

func (r *Refusal) Error() string { return r.Reason }

// Decide chooses the route of greatest utility among those that fit the budget
// and the deadline. It changes nothing in s, and the same situation always
// gives the same decision.
func Decide(s Situation) (Decision, error) {
	p, err := compile(&s)
	if err != nil {
		return Decision{}, err
	}
	return p.report(search(p))
}

// Check reports whether the steps form a plan: that there are some, that their
// names are distinct, and that their needs are known and free of cycles. It
// ignores the candidates, so it can run before they are known.
func Check(steps []Step) error {
	_, err := newGraph(steps)
	return err
}

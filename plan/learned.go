package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"time"
)

const snapshotVersion = 1

// Learned is the evidence from past outcomes, and its JSON is the snapshot. The
// zero value has learned nothing. It is keyed by name, so agents may join and
// leave. It is not safe to change during another use.
type Learned struct {
	// Version is that of the snapshot's format. Learning sets it.
	Version int `json:"version"`
	// Agents can be stored apart: a step's outcome changes only its agent's.
	Agents map[string]Record `json:"agents,omitempty"`
	Model  Model             `json:"model,omitzero"`
}

// Record is the evidence about one agent.
type Record struct {
	// Skills holds its scores, by skill.
	Skills map[string]Evidence `json:"skills,omitempty"`
	// Surprise holds its scores less their priors, over all skills.
	Surprise Evidence `json:"surprise,omitzero"`
	// Partners holds its scores less their predictions, by the agent that it
	// built on or took its brief from.
	Partners map[string]Evidence `json:"partners,omitempty"`
	// Cost and Latency hold the logarithm of actual over quoted.
	Cost    Evidence `json:"cost,omitzero"`
	Latency Evidence `json:"latency,omitzero"`
}

// Evidence is a weighted sum of observations, which fades with newer
// observations and with time.
type Evidence struct {
	Sum    float64   `json:"sum"`
	Weight float64   `json:"weight"`
	At     time.Time `json:"at,omitzero"`
}

// Model is how far the success model has moved from where it starts.
type Model struct {
	Updates int      `json:"updates"`
	Bias    float64  `json:"bias"`
	Shift   Features `json:"shift"`
}

// Expect returns the score expected of an agent at a skill, given the
// operator's score if there is one. A zero now applies no ageing.
func (l *Learned) Expect(agent, skill string, score *float64, now time.Time) float64 {
	record := l.Agents[agent]
	mean, _ := record.belief(skill, score, now)
	return mean
}

// ReadBy returns a copy of just the evidence that deciding s would read. With
// it as s.Learned the decision is the same, and s is small enough to record.
func (l *Learned) ReadBy(s Situation) Learned {
	part := Learned{Version: l.Version, Model: l.Model}
	involved := map[string]bool{}
	for _, a := range s.Agents {
		involved[a.Name] = true
	}
	for _, d := range s.Checkpoint.Done {
		involved[cmp.Or(d.Agent, s.Incumbent)] = true
	}
	for _, step := range s.Steps {
		for _, c := range step.Candidates {
			full, known := l.Agents[c.Agent]
			if !known {
				continue
			}
			r, started := part.Agents[c.Agent]
			if !started {
				r = Record{Surprise: full.Surprise, Cost: full.Cost, Latency: full.Latency}
				for name, e := range full.Partners {
					if involved[name] {
						put(&r.Partners, name, e)
					}
				}
			}
			skill := cmp.Or(c.Skill, step.Name)
			if e, known := full.Skills[skill]; known {
				put(&r.Skills, skill, e)
			}
			put(&part.Agents, c.Agent, r)
		}
	}
	return part
}

// UnmarshalJSON reads a snapshot, and changes nothing unless all of it is sound.
func (l *Learned) UnmarshalJSON(data []byte) error {
	type fields Learned
	var read Learned
	if err := json.Unmarshal(data, (*fields)(&read)); err != nil {
		return fmt.Errorf("reading learned state: %w", err)
	}
	if err := read.checkModel(); err != nil {
		return err
	}
	for name, r := range read.Agents {
		if err := r.check(name); err != nil {
			return err
		}
	}
	*l = read
	return nil
}

func (l *Learned) checkModel() error {
	if l.Version < 0 || l.Version > snapshotVersion {
		return fmt.Errorf("the learned state has version %d and this build reads up to %d; upgrade baton", l.Version, snapshotVersion)
	}
	size := math.Abs(l.Model.Bias) + l.Model.Shift.dot(l.Model.Shift)
	if l.Model.Updates < 0 || !(size < 1e6) {
		return fmt.Errorf("the learned success model is damaged (%+v); restore an earlier snapshot", l.Model)
	}
	return nil
}

func (r *Record) check(agent string) error {
	quote := math.Log(worstQuote)
	sound := r.Surprise.within(-1, 1) && r.Cost.within(-quote, quote) && r.Latency.within(-quote, quote)
	for _, e := range r.Skills {
		sound = sound && e.within(0, 1)
	}
	for _, e := range r.Partners {
		sound = sound && e.within(-1, 1)
	}
	if !sound {
		return fmt.Errorf("the learned record of agent %q has a sum that its weight does not allow; remove it or restore an earlier snapshot", agent)
	}
	return nil
}

// prior discounts a claim, and a modest one most: 1 predicts 0.9, and 0.5 a
// quarter of that.
func prior(score *float64) float64 {
	if score == nil {
		return neutralPrior
	}
	return claimCeiling * *score * *score
}

// belief is the mean and standard deviation of a Beta belief about a skill.
func (r *Record) belief(skill string, score *float64, now time.Time) (mean, deviation float64) {
	strength := claimStrength
	if score == nil {
		strength = neutralStrength
	}
	e := r.Skills[skill].aged(now)
	mean = e.mean(min(max(prior(score)+carryOver*r.surprise(now), 0), 1), strength, now)
	mean = min(max(mean, 0), 1)
	return mean, math.Sqrt(mean * (1 - mean) / (strength + e.Weight + 1))
}

func (r *Record) surprise(now time.Time) float64 {
	return r.Surprise.mean(0, surpriseStrength, now)
}

func (r *Record) quoteFactors(now time.Time) (cost, latency float64) {
	return math.Exp(r.Cost.mean(0, quoteStrength, now)), math.Exp(r.Latency.mean(0, quoteStrength, now))
}

func (e Evidence) within(least, most float64) bool {
	const slack = 1e-6
	return e.Weight >= 0 && e.Weight <= maxAmount && e.Sum >= least*e.Weight-slack && e.Sum <= most*e.Weight+slack
}

func (e Evidence) aged(now time.Time) Evidence {
	// Dropping the monotonic reading makes now what its JSON would give.
	if e.At.IsZero() || !now.Round(0).After(e.At) {
		return e
	}
	left := math.Exp2(-float64(now.Round(0).Sub(e.At)) / float64(halfLife))
	return Evidence{e.Sum * left, e.Weight * left, now.Round(0).UTC()}
}

func (e Evidence) mean(prior, strength float64, now time.Time) float64 {
	e = e.aged(now)
	return (prior*strength + e.Sum) / (strength + e.Weight)
}

func (m Model) weights() Features {
	weights := startingWeights
	shift := m.Shift.fields()
	for i, w := range weights.fields() {
		*w += *shift[i]
	}
	return weights
}

func (f *Features) fields() [7]*float64 {
	return [...]*float64{&f.Coverage, &f.Shortfall, &f.Trust, &f.Synergy, &f.Redundancy, &f.Coordination, &f.Load}
}

func (f *Features) dot(g Features) float64 {
	return f.Coverage*g.Coverage + f.Shortfall*g.Shortfall + f.Trust*g.Trust + f.Synergy*g.Synergy +
		f.Redundancy*g.Redundancy + f.Coordination*g.Coordination + f.Load*g.Load
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

package handoff

// Match is an agent that a search found.
type Match struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Skills      []SkillSummary `json:"skills"`
	// Score runs from 0 to 1. It is the fit of BestSkill: the probability that
	// the skill could do what was searched for.
	Score     float64 `json:"score"`
	BestSkill string  `json:"best_skill_id"`
}

// SkillSummary is one of a [Match]'s skills.
type SkillSummary struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Tags        []string `json:"tags,omitempty"`
}

// Matches is the result of a search, as every door writes it.
type Matches struct {
	// Agents are best first.
	Agents []Match `json:"agents"`
	Total  int     `json:"total"`
}

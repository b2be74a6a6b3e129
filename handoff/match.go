package handoff

// Match is an agent that a search found.
type Match struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Skills      []SkillSummary `json:"skills"`
	// Score is the router's score for BestSkill, held between 0 and 1.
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

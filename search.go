package baton

import (
	"context"

	"github.com/baton/baton/handoff"
)

// Match is an agent that a search found: its Name, Description and Skills, a
// Score from 0 to 1, and its BestSkill for the query.
type Match = handoff.Match

// Search returns the agents that are relevant to query and could take a task
// now, best first. A limit of zero means 10, and the most is 50.
func (h *Hub) Search(ctx context.Context, query string, limit int) ([]Match, error) {
	found, err := h.tasks.Search(ctx, h.who, query, limit)
	return found.Agents, err
}

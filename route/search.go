package route

import (
	"cmp"
	"slices"

	"github.com/baton/baton/handoff"
)

// relevantFit is lower than the fit that a task needs, because whoever searches
// reads the results and chooses, and a query is often only a word or two.
const relevantFit = 0.25

// Search returns the best skill of each agent that is relevant to q, best fit
// first, and at most q.Limit of them. It leaves out the agents whose Standing is
// unavailable, and sets no confidences.
func (ix *Index) Search(q Query) []handoff.Candidate {
	task := ix.read(q)
	if task.blank && len(task.tags) == 0 || q.Limit <= 0 {
		return nil
	}
	s := ix.scan(task, q.Visible)
	defer s.release()
	relevant := func(h hit) (uint64, bool) {
		if s.fit(h) < relevantFit || q.Standing != nil && q.Standing(h.agent).Unavailable {
			return 0, false
		}
		return hashOf(h.agent), true
	}
	var found []handoff.Candidate
	for _, h := range s.leaders(q.Limit, cmp.Or(float32(q.Thresholds.MinScore), lowestScore), relevant) {
		found = append(found, s.candidate(h, s.fit(h) >= 0.5))
	}
	slices.SortStableFunc(found, func(a, b handoff.Candidate) int { return cmp.Compare(b.Fit, a.Fit) })
	return found
}

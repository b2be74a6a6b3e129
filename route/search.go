package route

import (
	"cmp"

	"github.com/baton/baton/handoff"
)

// relevantFit is more than a routed task needs, because in a large fleet many
// skills reach even odds by chance.
const relevantFit = 0.8

// Search returns the best skill of each agent that is relevant to q, best first,
// and at most q.Limit of them. The one that [Index.Rank] would choose is always
// relevant. It leaves out the agents whose Standing is unavailable.
func (ix *Index) Search(q Query) []handoff.Candidate {
	task := ix.read(q)
	if task.blank && len(task.tags) == 0 || q.Limit <= 0 {
		return nil
	}
	available := func(agent string) bool { return q.Standing == nil || !q.Standing(agent).Unavailable }
	s := ix.scan(task, q.Visible)
	defer s.release()
	relevant := func(h hit) (uint64, bool) {
		if s.fit(h) < relevantFit || !available(h.agent) {
			return 0, false
		}
		return hashOf(h.agent), true
	}
	var found []handoff.Candidate
	for _, h := range s.leaders(q.Limit, cmp.Or(float32(q.Thresholds.MinScore), lowestScore), relevant) {
		found = append(found, s.candidate(h, true))
	}
	if len(found) == 0 {
		if r := ix.rank(task, q); !r.Abstain && available(r.Candidates[0].Agent) {
			return r.Candidates[:1]
		}
	}
	return found
}

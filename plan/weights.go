package plan

import "time"

// What an unset field means.
const (
	defaultMinimum       = 0.55
	defaultPortability   = 0.7
	defaultDoneQuality   = 0.8
	defaultRiskTolerance = 0.5
	defaultSwitchMargin  = 0.03
	defaultOverhead      = 0.06
	defaultMaxMoves      = 2
	usualConfidence      = 0.7
)

// The objective. Changing a constant in this file changes how recorded
// situations replay; bench/planner shows what else it changes.
const (
	costWeight         = 0.2  // for spending the whole budget
	latencyWeight      = 0.15 // for taking until the deadline
	overBudgetWeight   = 2.0  // for spending a whole budget too much
	lateWeight         = 0.5  // for being a whole deadline late
	riskWeight         = 0.1
	wasteWeight        = 0.6 // on the square of the share lost, so small losses are cheap
	coordinationWeight = 0.08
	explorationWeight  = 0.08
	unboundedScale     = 2.0 // with no bound, the dearest route counts as half of one
)

// Estimates of quality, cost and time.
const (
	claimCeiling      = 0.9 // what an unproven score of 1 predicts
	neutralPrior      = 0.5
	leastQuality      = 0.001
	confidenceEffect  = 0.15
	explorationSpread = 0.5 // in standard deviations of a belief
	reportWeight      = 0.7 // how far the quality so far predicts the rest of the same attempt
	contextLoss       = 0.1 // of quality, for building on another's unportable result
	setupShare        = 0.15
	activeSetup       = 0.25 // of the setup, for an agent that knows the task
	loadSlowdown      = 0.5
)

// Learning. A strength is the number of outcomes that a prior is worth.
const (
	claimStrength    = 4.0
	neutralStrength  = 2.0
	surpriseStrength = 6.0
	partnerStrength  = 8.0
	quoteStrength    = 1.0
	carryOver        = 0.3  // of an agent's surprise, to the prior of each of its skills
	memory           = 0.98 // of earlier evidence, at each new outcome
	halfLife         = 30 * 24 * time.Hour
	teamCredit       = 0.35 // of an outcome, for a step judged only by the whole task
	worstQuote       = 100.0
	learningRate     = 0.08
	weightDecay      = 0.001
)

// startingWeights is the success model before any outcome.
var startingWeights = Features{
	Coverage: 1, Shortfall: -0.3, Trust: 0.1, Synergy: 1, Redundancy: -0.05, Coordination: -2, Load: -0.35,
}

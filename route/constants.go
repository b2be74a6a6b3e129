package route

import (
	"math"
	"strings"
)

// constants turn one encoder's similarities into scores and probabilities.
type constants struct {
	// meaning is the share of the score that comes from vectors. The rest
	// comes from words.
	meaning float64
	// A skill without examples is as likely to fit as not at the score
	// midpoint. Examples raise all of a skill's scores, and so raise its
	// midpoint, by up to perExamples. Over spread, the odds of fit grow e-fold.
	midpoint, perExamples, spread float64
	// temperature is the lead in score that makes a skill e times as likely as
	// another.
	temperature float64
	// uncalibrated constants were not measured on the encoder. Its vectors are
	// centred first, which gives any encoder's cosines about the same range.
	uncalibrated bool
}

var (
	lexicalConstants = constants{midpoint: 0.05, perExamples: 0.08, spread: 0.03, temperature: 0.04}
	unknownConstants = constants{meaning: 0.75, midpoint: 0.15, perExamples: 0.12, spread: 0.056, temperature: 0.04, uncalibrated: true}
	modelConstants   = map[string]constants{
		"sentence-transformers/all-MiniLM-L6-v2": {meaning: 0.75, midpoint: 0.10, perExamples: 0.12, spread: 0.056, temperature: 0.04},
	}
)

// Constants that hold for every encoder.
const (
	// agentShare is the weight of an agent's description in a skill that has no
	// examples.
	agentShare = 0.2
	// tagWeight is added to the score of a skill that has all of a task's tags.
	tagWeight = 0.15
	// rivalCosine is how close in meaning two differently worded skills must be
	// to count as the same.
	rivalCosine = 0.9
	// payloadWeight is what the material of a task counts for beside its
	// instruction.
	payloadWeight = 0.4
	// defaultThreshold routes a task when its agent is more likely right than
	// wrong.
	defaultThreshold = 0.5
)

func constantsFor(encoderID string) constants {
	if encoderID == "" {
		return lexicalConstants
	}
	if c, ok := modelConstants[modelOf(encoderID)]; ok {
		return c
	}
	return unknownConstants
}

// modelOf drops the revision and precision from an encoder's id.
func modelOf(encoderID string) string {
	model, _, _ := strings.Cut(encoderID, "@")
	return model
}

// fit is the probability that a skill with so many examples could do a task on
// which it has this score.
func (c constants) fit(score float64, examples int) float64 {
	n := float64(examples)
	return sigmoid((score - c.midpoint - c.perExamples*n/(n+1)) / c.spread)
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

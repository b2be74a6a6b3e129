package main

import "math"

// figure is the mean over seeds, and the seeds' population standard deviation.
type figure struct {
	Mean   float64 `json:"mean"`
	Spread float64 `json:"spread"`
}

// summary has a figure for each measure.
type summary map[string]figure

// tally collects values by measure and seed.
type tally map[string][][]float64

func (t tally) add(seedIndex int, measure string, value float64) {
	for len(t[measure]) <= seedIndex {
		t[measure] = append(t[measure], nil)
	}
	t[measure][seedIndex] = append(t[measure][seedIndex], value)
}

func (t tally) summary() summary {
	s := summary{}
	for measure, seeds := range t {
		means := make([]float64, len(seeds))
		for i, values := range seeds {
			means[i], _ = moments(values)
		}
		mean, deviation := moments(means)
		s[measure] = figure{round(mean), round(deviation)}
	}
	return s
}

// interval is a mean difference with its 95% confidence interval.
type interval struct {
	Mean float64 `json:"mean"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// paired compares two policies' utilities, case by case.
func paired(a, b tally) interval {
	var differences []float64
	for seed, values := range a["utility"] {
		for i, v := range values {
			differences = append(differences, v-b["utility"][seed][i])
		}
	}
	mean, deviation := moments(differences)
	half := 1.96 * deviation / math.Sqrt(float64(len(differences)-1))
	return interval{round(mean), round(mean - half), round(mean + half)}
}

func moments(values []float64) (mean, deviation float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	for _, v := range values {
		deviation += (v - mean) * (v - mean) / float64(len(values))
	}
	return mean, math.Sqrt(deviation)
}

func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func indicator(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

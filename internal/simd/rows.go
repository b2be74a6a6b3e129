package simd

import (
	"math"
	"slices"
)

// GELU applies the Gaussian error linear unit to every value of m.
func GELU(m Matrix) {
	for i := range m.rows {
		row := m.Row(i)
		for j, x := range row {
			row[j] = x * float32(1+math.Erf(float64(x)/math.Sqrt2)) / 2
		}
	}
}

// A Norm is a layer normalisation.
type Norm struct {
	Gain, Bias []float32
	Epsilon    float32
}

// AddTo adds delta to m and normalises each row of the sum.
func (n Norm) AddTo(m, delta Matrix) {
	for i := range m.rows {
		row := m.Row(i)
		var sum, squares float32
		for j, d := range delta.Row(i) {
			row[j] += d
			sum += row[j]
			squares += row[j] * row[j]
		}
		mean := sum / float32(m.cols)
		scale := float32(1 / math.Sqrt(float64(squares/float32(m.cols)-mean*mean+n.Epsilon)))
		for j, x := range row {
			row[j] = (x-mean)*scale*n.Gain[j] + n.Bias[j]
		}
	}
}

func softmax(m Matrix, scale float32) {
	for i := range m.rows {
		row := m.Row(i)
		top := slices.Max(row)
		var sum float32
		for j, x := range row {
			row[j] = float32(math.Exp(float64(max((x-top)*scale, -40))))
			sum += row[j]
		}
		for j := range row {
			row[j] /= sum
		}
	}
}

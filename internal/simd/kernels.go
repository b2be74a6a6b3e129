// Package simd is the arithmetic of routing: dot products, and the layers of
// a transformer. It runs assembly chosen for the processor at start-up, or
// portable Go where there is none, and does no I/O.
//
// Arguments of mismatched sizes are a programming error and cause a panic.
package simd

// kernels is one processor family's inner loops. They check nothing: their
// callers in this package slice every argument to the extent that is touched.
type kernels struct {
	name string

	// tile sets a tileRows by tileCols block of dst to a·w + bias, where a has
	// depth columns. Strides count elements. next is only a hint of the weights
	// that will be wanted soon.
	tile               func(dst []float32, dstStride int, a []float32, aStride int, w []float32, wStride, depth int, bias []float32, next *float32)
	tileRows, tileCols int
}

// active is the best that this processor can run.
var active = supported()[0]

// Name names the instructions in use, such as "avx2".
func Name() string { return active.name }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

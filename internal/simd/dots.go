package simd

// Dots sets each dst[i] to the dot product of query and row i of matrix, which
// holds len(dst) rows of len(query) values.
func Dots(dst, matrix, query []float32) {
	for i := range dst {
		var sum float32
		for j, x := range matrix[i*len(query):][:len(query)] {
			sum += x * query[j]
		}
		dst[i] = sum
	}
}

// DotsInt8 is Dots for values within ±127. It is exact.
func DotsInt8(dst []int32, matrix, query []int8) {
	for i := range dst {
		var sum int32
		for j, x := range matrix[i*len(query):][:len(query)] {
			sum += int32(x) * int32(query[j])
		}
		dst[i] = sum
	}
}

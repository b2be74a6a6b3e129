package simd

var portable = kernels{name: "portable", tile: tileGo, tileRows: 2, tileCols: 4}

func tileGo(dst []float32, dstStride int, a []float32, aStride int, w []float32, wStride, depth int, bias []float32, _ *float32) {
	s0, s1, s2, s3 := bias[0], bias[1], bias[2], bias[3]
	t0, t1, t2, t3 := s0, s1, s2, s3
	second := a[aStride:][:depth]
	for k, x := range a[:depth] {
		y, c := second[k], (*[4]float32)(w[k*wStride:])
		s0, t0 = s0+x*c[0], t0+y*c[0]
		s1, t1 = s1+x*c[1], t1+y*c[1]
		s2, t2 = s2+x*c[2], t2+y*c[2]
		s3, t3 = s3+x*c[3], t3+y*c[3]
	}
	*(*[4]float32)(dst) = [4]float32{s0, s1, s2, s3}
	*(*[4]float32)(dst[dstStride:]) = [4]float32{t0, t1, t2, t3}
}

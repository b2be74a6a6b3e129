package simd

import "golang.org/x/sys/cpu"

// supported lists the kernels that this processor can run, best first.
func supported() []kernels {
	all := []kernels{portable}
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return all
	}
	if cpu.X86.HasAVX512F {
		return []kernels{{name: "avx512", tile: tileAVX512, tileRows: 8, tileCols: 32}}
	}
	return append([]kernels{{name: "avx2", tile: tileAVX2, tileRows: 6, tileCols: 16}}, all...)
}

//go:noescape
func tileAVX2(dst []float32, dstStride int, a []float32, aStride int, w []float32, wStride, depth int, bias []float32, next *float32)

//go:noescape
func tileAVX512(dst []float32, dstStride int, a []float32, aStride int, w []float32, wStride, depth int, bias []float32, next *float32)

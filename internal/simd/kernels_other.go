//go:build !amd64

package simd

func supported() []kernels { return []kernels{portable} }

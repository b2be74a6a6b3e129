package a2a

import "time"

// The wait for a stalled reader is scaled down, so that a test can outlast it.
func init() { stalledReader = 3 * time.Second }

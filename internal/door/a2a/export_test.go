package a2a

import "time"

// Two limits are scaled down, so that tests can reach them.
func init() { stalledReader, maxPageBytes = 3*time.Second, 100_000 }

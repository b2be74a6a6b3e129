package a2a

import "time"

// StalledReader is scaled down so that a test can outwait it.
const StalledReader = 3 * time.Second

func init() { stalledReader = StalledReader }

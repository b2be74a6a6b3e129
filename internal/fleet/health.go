package fleet

import (
	"container/list"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/baton/baton/internal/store"
)

// Breaker says when a failing agent leaves routing.
type Breaker struct {
	// Failures in a row open the circuit: 5 if unset.
	Failures int `yaml:"failures"`
	// Cooldown is the wait before one task is let through as a trial: 30
	// seconds if unset. It doubles with each failed trial, up to eight times.
	Cooldown time.Duration `yaml:"cooldown"`
}

// Health is how one agent is doing. Its trust is shared by the replicas. Its
// circuit is this process's own, because the fault may be in the way from here.
type Health struct {
	breaker Breaker
	trust   *trust

	mu       sync.Mutex
	failures int
	// closedUntil is when the next trial may go, once failures reach the limit.
	closedUntil time.Time

	limit, running int
	// waiting holds a channel for each task that wants a turn, oldest first.
	waiting list.List
}

// Circuit says why the agent is out of routing, or returns "".
func (h *Health) Circuit(now time.Time) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failures < h.breaker.Failures || !now.Before(h.closedUntil) {
		return ""
	}
	return fmt.Sprintf("circuit open after %d failures in a row; next trial at %s",
		h.failures, h.closedUntil.UTC().Format("15:04:05Z"))
}

// Dispatched notes that a task is on its way. If it is a trial, the circuit
// stays open for the others until it ends.
func (h *Health) Dispatched(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failures >= h.breaker.Failures && !now.Before(h.closedUntil) {
		h.closedUntil = now.Add(h.cooldown())
	}
}

// Observe takes in how an attempt ended.
func (h *Health) Observe(now time.Time, succeeded bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if succeeded {
		h.failures = 0
		h.trust.shift(store.Shift{Keep: 1 - trustRate, Gain: trustRate})
		return
	}
	h.failures++
	h.trust.shift(store.Shift{Keep: 1 - trustRate, Gain: -trustRate})
	if h.failures >= h.breaker.Failures {
		h.closedUntil = now.Add(h.cooldown())
	}
}

func (h *Health) cooldown() time.Duration {
	return h.breaker.Cooldown << min(h.failures-h.breaker.Failures, 3)
}

// Trust runs from -1 to 1. It is rounded, so that it breaks a tie only on a
// real difference.
func (h *Health) Trust() float64 { return math.Round(h.trust.value()*10) / 10 }

// Running returns the number of turns taken.
func (h *Health) Running() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.running
}

// TryTurn takes a turn if one is free at once.
func (h *Health) TryTurn() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.hasRoom() {
		return false
	}
	h.running++
	return true
}

// KeepTurn counts work that the agent already has, whatever the limit.
func (h *Health) KeepTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running++
}

// AwaitTurn takes a turn, in order of arrival, unless ctx ends first.
func (h *Health) AwaitTurn(ctx context.Context) error {
	granted := make(chan struct{})
	h.mu.Lock()
	place := h.waiting.PushBack(granted)
	h.admit()
	h.mu.Unlock()

	select {
	case <-granted:
		return nil
	case <-ctx.Done():
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	select {
	case <-granted:
		h.running--
		h.admit()
	default:
		h.waiting.Remove(place)
	}
	return context.Cause(ctx)
}

// EndTurn gives a turn back.
func (h *Health) EndTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running--
	h.admit()
}

func (h *Health) setLimit(limit int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.limit = limit
	h.admit()
}

func (h *Health) hasRoom() bool { return h.limit == 0 || h.running < h.limit }

func (h *Health) admit() {
	for h.waiting.Len() > 0 && h.hasRoom() {
		h.running++
		close(h.waiting.Remove(h.waiting.Front()).(chan struct{}))
	}
}

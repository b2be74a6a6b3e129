package auth

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/baton/baton/handoff"
)

const (
	defaultPerSecond = 100_000
	maxPerSecond     = 1e9
)

// RateLimit bounds each principal's requests to one hub.
type RateLimit struct {
	// PerSecond is 100,000 if unset. A key can have its own.
	PerSecond float64 `yaml:"per_second"`
	// Burst is how many may come at once: a second's worth if unset.
	Burst int `yaml:"burst"`
}

func (l RateLimit) validate() error {
	if !validRate(l.PerSecond) || l.Burst < 0 {
		return errors.New("rate_limit: per_second and burst must be positive numbers, up to a billion")
	}
	return nil
}

func validRate(perSecond float64) bool { return perSecond >= 0 && perSecond <= maxPerSecond }

type limits struct {
	RateLimit
	buckets *lru.Cache[bucket, *rate.Limiter]
}

// bucket is shared by a name's credentials that have the same limit.
type bucket struct {
	name string
	own  float64
}

func newLimits(l RateLimit) *limits {
	buckets, _ := lru.New[bucket, *rate.Limiter](100_000) // fails only for a size under 1
	return &limits{l, buckets}
}

func (l *limits) limiter(b bucket) *rate.Limiter {
	if limiter, found := l.buckets.Get(b); found {
		return limiter
	}
	perSecond := cmp.Or(b.own, l.PerSecond, defaultPerSecond)
	burst := int(math.Ceil(perSecond))
	if b.own == 0 {
		burst = cmp.Or(l.Burst, burst)
	}
	limiter := rate.NewLimiter(rate.Limit(perSecond), burst)
	if first, raced, _ := l.buckets.PeekOrAdd(b, limiter); raced {
		return first
	}
	return limiter
}

// Admit counts one request against who's rate limit. [Authenticator.Identify]
// calls it; a door that keeps a connection open calls it for each request on that.
func (a *Authenticator) Admit(who handoff.Principal) error {
	limiter := a.limits.limiter(bucket{who.Name, who.RateLimit})
	if limiter.Allow() {
		return nil
	}
	perSecond := float64(limiter.Limit())
	seconds := min(max(1, math.Ceil((1-limiter.Tokens())/perSecond)), time.Hour.Seconds())
	return &handoff.Error{
		Code: handoff.RateLimited, RetryAfter: time.Duration(seconds) * time.Second,
		Message: fmt.Sprintf("%s is over its limit of %g requests a second, so nothing was done: try again in %g s", who.Name, perSecond, seconds),
	}
}

// SetRetryAfter tells the caller how long to wait, if err says.
func SetRetryAfter(h http.Header, err error) {
	if refusal, ok := errors.AsType[*handoff.Error](err); ok && refusal.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds()))))
	}
}

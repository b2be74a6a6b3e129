package auth

import (
	"context"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/store"
)

// UserTokenHeader carries a caller's own bearer token for the agents that are
// set to receive it. The hub's key never travels to an agent.
const UserTokenHeader = "Baton-User-Token"

// rememberFor is how long a key that another hub revoked can still work here.
const rememberFor = 5 * time.Second

var anonymous = handoff.Principal{Name: "anonymous", Roles: []handoff.Role{handoff.RoleCaller}, Tier: handoff.DefaultTier}

// Authenticator knows the keys. Every door asks it who is calling.
type Authenticator struct {
	store *store.Store
	// open lets a request with no key in, as the caller "anonymous".
	open  bool
	known *lru.Cache[string, remembered]
}

type remembered struct {
	key   store.Key
	until time.Time
}

// New returns an authenticator that, if open, admits callers with no key.
func New(s *store.Store, open bool) *Authenticator {
	known, _ := lru.New[string, remembered](10_000) // fails only for a size under 1
	return &Authenticator{store: s, open: open, known: known}
}

// Identify returns who sent r, or an Unauthenticated error.
func (a *Authenticator) Identify(r *http.Request) (handoff.Principal, error) {
	who, err := a.principal(r.Context(), secretOf(r.Header))
	who.UserToken = r.Header.Get(UserTokenHeader)
	return who, err
}

func secretOf(h http.Header) string {
	if scheme, secret, _ := strings.Cut(h.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return h.Get("X-Api-Key")
}

func (a *Authenticator) principal(ctx context.Context, secret string) (handoff.Principal, error) {
	refuse := func(why string) (handoff.Principal, error) {
		return handoff.Principal{}, handoff.Errorf(handoff.Unauthenticated, "%s", why)
	}
	if secret == "" {
		if a.open {
			return anonymous, nil
		}
		return refuse("this hub needs a key: send `Authorization: Bearer KEY`; the first key is in admin.key, in the hub's data folder")
	}
	now, hash := time.Now(), hashOf(secret)
	r, found := a.known.Get(hash)
	if !found || now.After(r.until) {
		key, err := a.store.KeyByHash(ctx, hash)
		if err != nil {
			return handoff.Principal{}, err
		}
		if key == nil {
			return refuse("this hub does not know that key: check it, or have an admin run `baton keys create NAME`")
		}
		r = remembered{*key, now.Add(rememberFor)}
		a.known.Add(hash, r)
	}
	switch {
	case !r.key.Revoked.IsZero():
		return refuse("the key was revoked: ask an admin for a new one")
	case !r.key.Expires.IsZero() && now.After(r.key.Expires):
		return refuse("the key has expired: ask an admin for a new one")
	}
	return r.key.Principal, nil
}

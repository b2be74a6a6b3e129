package rest

import (
	"context"
	"net/http"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/auth"
	"github.com/baton/baton/internal/store"
)

// Refuse answers that the request is forbidden, and why.
func Refuse(w http.ResponseWriter, why string) {
	new(door).problemOf(handoff.Errorf(handoff.Forbidden, "%s", why)).write(w)
}

func (d *door) keyRoutes() {
	handle(d, "GET /whoami", "whoami", "Say whom the key stands for",
		func(_ context.Context, who handoff.Principal, _ *struct{}) (handoff.Principal, error) {
			return who, nil
		})
	handle(d, "GET /keys", "list-keys", "List the keys",
		func(ctx context.Context, who handoff.Principal, _ *struct{}) ([]store.Key, error) {
			return d.Auth.Keys(ctx, who)
		})
	handle(d, "POST /keys", "create-key", "Create a key, and give its secret this once",
		func(ctx context.Context, who handoff.Principal, in *body[auth.KeyRequest]) (auth.NewKey, error) {
			return d.Auth.CreateKey(ctx, who, in.Body)
		})
	handle(d, "DELETE /keys/{id}", "revoke-key", "Revoke a key",
		func(ctx context.Context, who handoff.Principal, in *struct {
			ID string `path:"id"`
		},
		) (store.Key, error) {
			return d.Auth.RevokeKey(ctx, who, in.ID)
		})
}

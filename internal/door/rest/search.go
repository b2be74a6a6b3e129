package rest

import (
	"context"

	"github.com/baton/baton/handoff"
)

func (d *door) searchRoutes() {
	handle(d, "GET /search", "search-agents", "Find the agents that could do something, best first",
		func(ctx context.Context, who handoff.Principal, in *struct {
			Query string `query:"q" required:"true" doc:"What is to be done, in plain words"`
			Limit int    `query:"limit" doc:"10 if unset; more than 50 is read as 50"`
		},
		) (handoff.Matches, error) {
			return d.Tasks.Search(ctx, who, in.Query, in.Limit)
		})
}

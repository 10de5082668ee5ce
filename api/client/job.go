package client

import (
	"context"
	"net/http"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// Jobs lists the jobs, oldest first. One that has ended stays listed for a while.
func (c *Client) Jobs(ctx context.Context) ([]api.Job, error) {
	return fetch[[]api.Job](ctx, c, get("v1", "jobs"))
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id uuid.UUID) (api.Job, error) {
	return fetch[api.Job](ctx, c, get("v1", "jobs", id.String()))
}

// PauseJob has a job take no further step until it is resumed. One that has ended
// is refused with status 409.
func (c *Client) PauseJob(ctx context.Context, id uuid.UUID) (api.Job, error) {
	return fetch[api.Job](ctx, c, newCall(http.MethodPost, http.StatusOK, nil, "v1", "jobs", id.String(), "pause"))
}

// ResumeJob lets a paused job go on. One that has ended is refused with status 409.
func (c *Client) ResumeJob(ctx context.Context, id uuid.UUID) (api.Job, error) {
	return fetch[api.Job](ctx, c, newCall(http.MethodPost, http.StatusOK, nil, "v1", "jobs", id.String(), "resume"))
}

package client

import (
	"context"
	"io"
	"net/http"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
)

// ClusterStatus returns the state of the store. It works without quorum too.
func (c *Client) ClusterStatus(ctx context.Context) (api.ClusterStatus, error) {
	return fetch[api.ClusterStatus](ctx, c, get("v1", "cluster", "status"))
}

// SetVoters asks for count voters. The daemon waits for the change only for a
// while, so Voters may still differ from DesiredVoters in the answer.
func (c *Client) SetVoters(ctx context.Context, count int) (api.ClusterStatus, error) {
	req := api.VotersRequest{Count: count}
	return fetch[api.ClusterStatus](ctx, c, newCall(http.MethodPut, http.StatusOK, req, "v1", "cluster", "voters"))
}

// StartRollout begins a restart of the daemons, one at a time.
func (c *Client) StartRollout(ctx context.Context) (api.Rollout, error) {
	return fetch[api.Rollout](ctx, c, newCall(http.MethodPost, http.StatusOK, nil, "v1", "cluster", "rollout"))
}

// StartBrickRollout is StartRollout for the GlusterFS processes as well.
func (c *Client) StartBrickRollout(ctx context.Context, allowDowntime bool) (api.Rollout, error) {
	body := api.RolloutRequest{Bricks: true, AllowDowntime: allowDowntime}
	return fetch[api.Rollout](ctx, c, newCall(http.MethodPost, http.StatusOK, body, "v1", "cluster", "rollout"))
}

// Rollout returns how far the latest rollout has come.
func (c *Client) Rollout(ctx context.Context) (api.Rollout, error) {
	return fetch[api.Rollout](ctx, c, get("v1", "cluster", "rollout"))
}

// CreateBackup makes a backup of the store on the peer that answers.
func (c *Client) CreateBackup(ctx context.Context) (api.Backup, error) {
	return fetch[api.Backup](ctx, c, newCall(http.MethodPost, http.StatusCreated, nil, "v1", "cluster", "backups"))
}

// Backups lists the backups of the peer that answers.
func (c *Client) Backups(ctx context.Context) ([]api.Backup, error) {
	return fetch[[]api.Backup](ctx, c, get("v1", "cluster", "backups"))
}

// DownloadBackup copies a backup of the peer that answers to w and returns its
// length. After an error, w may hold a part of it. A backup holds the pool's
// secrets.
func (c *Client) DownloadBackup(ctx context.Context, name string, w io.Writer) (int64, error) {
	var written int64
	k := get("v1", "cluster", "backups", name)
	k.read = func(r io.Reader) (err error) {
		written, err = io.Copy(w, r)
		return err
	}
	err := c.do(ctx, k)
	return written, err
}

// Check compares the records with what is on every peer. It changes nothing.
func (c *Client) Check(ctx context.Context) (api.Check, error) {
	return fetch[api.Check](ctx, c, get("v1", "cluster", "check"))
}

// Unexplained lists the brick storage that no record explains.
func (c *Client) Unexplained(ctx context.Context) (api.Unexplained, error) {
	return fetch[api.Unexplained](ctx, c, get("v1", "cluster", "unexplained"))
}

// Adopt brings a volume back, stopped, from bricks that no record explains.
func (c *Client) Adopt(ctx context.Context, req api.AdoptRequest) (api.UnexplainedVolume, error) {
	return fetch[api.UnexplainedVolume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "cluster", "unexplained", "adopt"))
}

// Discard destroys the storage of a brick that no record explains.
func (c *Client) Discard(ctx context.Context, peer, brick uuid.UUID) error {
	return c.do(ctx, remove("v1", "cluster", "unexplained", peer.String(), brick.String()))
}

// Credential returns the pool's read-only credential. It works without quorum too.
func (c *Client) Credential(ctx context.Context) (api.Credential, error) {
	return fetch[api.Credential](ctx, c, get("v1", "cluster", "credential"))
}

// RevokeCredential revokes the read-only credential and returns its successor.
func (c *Client) RevokeCredential(ctx context.Context) (api.Credential, error) {
	return fetch[api.Credential](ctx, c, newCall(http.MethodPost, http.StatusOK, nil, "v1", "cluster", "credential", "revoke"))
}

// Ping returns nil if a daemon answers. It needs no secret.
func (c *Client) Ping(ctx context.Context) error {
	return c.do(ctx, get("ping"))
}

// Version returns the version of the daemon that answers.
func (c *Client) Version(ctx context.Context) (api.VersionInfo, error) {
	return fetch[api.VersionInfo](ctx, c, get("version"))
}

// Endpoints lists the routes that the daemon serves.
func (c *Client) Endpoints(ctx context.Context) ([]api.Endpoint, error) {
	return fetch[[]api.Endpoint](ctx, c, get("endpoints"))
}

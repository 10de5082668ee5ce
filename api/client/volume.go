package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bricklayer-storage/bricklayer/api"
)

const queryDryRun = "dry-run"

// CreateVolume makes a volume and does not start it.
func (c *Client) CreateVolume(ctx context.Context, req api.VolumeCreateRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusCreated, req, "v1", "volumes"))
}

// DryRunVolume returns the volume that CreateVolume would make. Nothing is stored.
func (c *Client) DryRunVolume(ctx context.Context, req api.VolumeCreateRequest) (api.VolumePlan, error) {
	k := newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes")
	return fetch[api.VolumePlan](ctx, c, k.withQuery(url.Values{queryDryRun: {"true"}}))
}

// Volumes lists the volumes that pass filter.
func (c *Client) Volumes(ctx context.Context, filter Filter) ([]api.Volume, error) {
	return fetch[[]api.Volume](ctx, c, get("v1", "volumes").withQuery(filter.query()))
}

// VolumePage lists up to limit volumes that pass filter and whose names sort
// after the given one, which is empty for the first page. A shorter page is the last.
func (c *Client) VolumePage(ctx context.Context, filter Filter, after string, limit int) ([]api.Volume, error) {
	query := filter.query()
	query.Set(api.QueryLimit, strconv.Itoa(limit))
	if after != "" {
		query.Set(api.QueryAfter, after)
	}
	return fetch[[]api.Volume](ctx, c, get("v1", "volumes").withQuery(query))
}

// EachVolume yields the volumes that pass filter, by name, fetching a page of
// the given size at a time. A volume that exists throughout comes exactly once,
// whatever else changes. An error ends the sequence.
func (c *Client) EachVolume(ctx context.Context, filter Filter, pageSize int) iter.Seq2[api.Volume, error] {
	return func(yield func(api.Volume, error) bool) {
		for after := ""; ; {
			page, err := c.VolumePage(ctx, filter, after, pageSize)
			if err != nil {
				yield(api.Volume{}, err)
				return
			}
			for _, v := range page {
				after = v.Name
				if !yield(v, nil) {
					return
				}
			}
			if len(page) == 0 || len(page) != pageSize {
				return
			}
		}
	}
}

// Volume returns one volume.
func (c *Client) Volume(ctx context.Context, name string) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, get("v1", "volumes", name))
}

// VolumeStatus returns a started volume as a client sees it.
func (c *Client) VolumeStatus(ctx context.Context, name string) (api.VolumeStatus, error) {
	return fetch[api.VolumeStatus](ctx, c, get("v1", "volumes", name, "status"))
}

// VolumeBricks returns the status of each brick of a volume in any state.
func (c *Client) VolumeBricks(ctx context.Context, name string) ([]api.BrickStatus, error) {
	return fetch[[]api.BrickStatus](ctx, c, get("v1", "volumes", name, "bricks"))
}

// StartVolume starts a volume. With force, a volume that is started already is
// no error and has its dead bricks started.
func (c *Client) StartVolume(ctx context.Context, name string, force bool) (api.Volume, error) {
	req := api.VolumeStartRequest{ForceStartBricks: force}
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", name, "start"))
}

// StopVolume stops a volume.
func (c *Client) StopVolume(ctx context.Context, name string) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, nil, "v1", "volumes", name, "stop"))
}

// DeleteVolume deletes a volume that is not started, and the data of the bricks
// that were provisioned for it.
func (c *Client) DeleteVolume(ctx context.Context, name string) error {
	return c.do(ctx, remove("v1", "volumes", name))
}

// ExpandVolume gives a volume larger bricks, more subvolumes or more copies.
// Work that is still under way shows among the reasons of its health.
func (c *Client) ExpandVolume(ctx context.Context, name string, req api.VolumeExpandRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", name, "expand"))
}

// EditVolume sets or deletes keys of a volume's metadata.
func (c *Client) EditVolume(ctx context.Context, name string, req api.VolumeEditRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", name, "edit"))
}

// ReplaceBrick gives a brick's place to a new one. It returns before that is healed.
func (c *Client) ReplaceBrick(ctx context.Context, volume string, req api.ReplaceBrickRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", volume, "replacebrick"))
}

// Heal starts a heal of what is known to be pending or, if full, of every file.
// It does not wait for the heal to end.
func (c *Client) Heal(ctx context.Context, volume string, full bool) error {
	k := newCall(http.MethodPost, http.StatusOK, nil, "v1", "volumes", volume, "heal")
	if full {
		k = k.withQuery(url.Values{"type": {"full"}})
	}
	return c.do(ctx, k)
}

// HealInfo returns the heal state of each brick of a started volume.
func (c *Client) HealInfo(ctx context.Context, volume string, view api.HealView) ([]api.BrickHeal, error) {
	if view == api.HealViewPending {
		return fetch[[]api.BrickHeal](ctx, c, get("v1", "volumes", volume, "heal-info"))
	}
	return fetch[[]api.BrickHeal](ctx, c, get("v1", "volumes", volume, string(view), "heal-info"))
}

// ResolveSplitBrain overwrites the other copies with the one that policy chooses.
func (c *Client) ResolveSplitBrain(ctx context.Context, volume string, policy api.SplitBrainPolicy, req api.SplitBrainRequest) error {
	return c.do(ctx, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", volume, "split-brain", string(policy)))
}

package client

import (
	"context"
	"net/http"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
)

// VolumeOptions lists every option that can be set, with a volume's values.
func (c *Client) VolumeOptions(ctx context.Context, volume string) ([]api.Option, error) {
	return fetch[[]api.Option](ctx, c, get("v1", "volumes", volume, "options"))
}

// VolumeOption returns one option of a volume, by any of its names.
func (c *Client) VolumeOption(ctx context.Context, volume, name string) (api.Option, error) {
	return fetch[api.Option](ctx, c, get(append([]string{"v1", "volumes", volume, "options"}, strings.Split(name, "/")...)...))
}

// SetVolumeOptions sets all of the options or none.
func (c *Client) SetVolumeOptions(ctx context.Context, volume string, req api.OptionSetRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", volume, "options"))
}

// ResetVolumeOptions returns options to their defaults.
func (c *Client) ResetVolumeOptions(ctx context.Context, volume string, req api.OptionResetRequest) (api.Volume, error) {
	return fetch[api.Volume](ctx, c, newCall(http.MethodDelete, http.StatusOK, req, "v1", "volumes", volume, "options"))
}

// OptionGroups lists the built-in and the custom groups.
func (c *Client) OptionGroups(ctx context.Context) ([]api.OptionGroup, error) {
	return fetch[[]api.OptionGroup](ctx, c, get("v1", "volumes", "options-group"))
}

// CreateOptionGroup makes or replaces a custom group, and returns it as stored.
func (c *Client) CreateOptionGroup(ctx context.Context, req api.OptionGroupRequest) (api.OptionGroup, error) {
	return fetch[api.OptionGroup](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "volumes", "options-group"))
}

// DeleteOptionGroup deletes a custom group. Volumes keep the options that it set.
func (c *Client) DeleteOptionGroup(ctx context.Context, name string) error {
	return c.do(ctx, remove("v1", "volumes", "options-group", name))
}

// ClusterOptions lists the options of the pool.
func (c *Client) ClusterOptions(ctx context.Context) ([]api.ClusterOption, error) {
	return fetch[[]api.ClusterOption](ctx, c, get("v1", "cluster", "options"))
}

// SetClusterOptions sets all of the options or none, and returns the value of
// every cluster option.
func (c *Client) SetClusterOptions(ctx context.Context, options map[string]string) (map[string]string, error) {
	req := api.ClusterOptionsRequest{Options: options}
	return fetch[map[string]string](ctx, c, newCall(http.MethodPost, http.StatusOK, req, "v1", "cluster", "options"))
}

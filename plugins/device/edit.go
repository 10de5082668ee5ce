package device

import (
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/store"
)

func (p *Plugin) edit(w http.ResponseWriter, r *http.Request) error {
	var req api.DeviceEditRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	if req.State != api.DeviceEnabled && req.State != api.DeviceDisabled {
		return rest.Invalid(`field "state" is %q; give "enabled" or "disabled"`, req.State)
	}
	_, err := p.cfg.Store.Update(r.Context(), func(c *store.Change) error {
		dev, err := readyDeviceOf(c.Snapshot, r)
		if disabled := req.State == api.DeviceDisabled; err == nil && dev.Disabled != disabled {
			dev.Disabled = disabled
			c.Put(dev)
		}
		return err
	})
	if err != nil {
		return err
	}
	return rest.Reply(w, http.StatusOK, nil)
}

package option

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/option"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

func presentGroup(g state.OptionGroup) api.OptionGroup {
	shown := api.OptionGroup{Name: g.Name, Description: g.Description, Options: []api.GroupOption{}}
	for _, name := range slices.Sorted(maps.Keys(g.Options)) {
		shown.Options = append(shown.Options, api.GroupOption{Name: name, OnValue: g.Options[name]})
	}
	return shown
}

func (p *Plugin) listGroups(w http.ResponseWriter, r *http.Request) error {
	catalog, err := p.installed.Catalog(r.Context())
	if err != nil {
		return err
	}
	var shown []api.OptionGroup
	for _, g := range catalog.Groups(p.read(w, r).OptionGroups()) {
		shown = append(shown, presentGroup(g))
	}
	return rest.Reply(w, http.StatusOK, shown)
}

// dropGroup deletes the custom group of a name, in whichever case it is spelt.
func dropGroup(c *store.Change, name string) (found bool) {
	for _, g := range c.OptionGroups() {
		if strings.EqualFold(g.Name, name) {
			c.Delete(g)
			found = true
		}
	}
	return found
}

func (p *Plugin) putGroup(w http.ResponseWriter, r *http.Request) error {
	var req api.OptionGroupRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	group := state.OptionGroup{Name: req.Name, Description: req.Description, Options: map[string]string{}}
	for _, o := range req.Options {
		if _, twice := group.Options[o.Name]; twice {
			return rest.Invalid(`field "options" names %.100q twice; give each option once`, o.Name)
		}
		group.Options[o.Name] = o.OnValue
	}
	catalog, err := p.installed.Catalog(r.Context())
	if err != nil {
		return err
	}
	if group, err = catalog.NewGroup(group, allowed(req.OptionLevels)); err != nil {
		return rest.Invalid("%v", err)
	}
	if _, err := p.cfg.Store.Update(r.Context(), func(c *store.Change) error {
		dropGroup(c, group.Name)
		c.Put(group)
		return nil
	}); err != nil {
		return err
	}
	p.cfg.Log.WithField("group", group.Name).Info("stored an option group")
	return rest.Reply(w, http.StatusOK, presentGroup(group))
}

func (p *Plugin) deleteGroup(w http.ResponseWriter, r *http.Request) error {
	name := mux.Vars(r)["group"]
	if err := option.Reserved(name); err != nil {
		return rest.Invalid("%v", err)
	}
	if _, err := p.cfg.Store.Update(r.Context(), func(c *store.Change) error {
		if !dropGroup(c, name) {
			return rest.Invalid("group %.100q is unknown; GET /v1/volumes/options-group lists the groups", name)
		}
		return nil
	}); err != nil {
		return err
	}
	p.cfg.Log.WithField("group", name).Info("deleted an option group")
	return rest.Reply(w, http.StatusNoContent, nil)
}

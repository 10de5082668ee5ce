package volume

import (
	"context"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/option"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// volumeOptions is the options of a create request. Its zero value has none.
type volumeOptions struct {
	catalog *option.Catalog
	values  map[string]string
	allow   option.Allow
	// sharded is set if the volume's bricks hold shards already.
	sharded bool
}

// optionsOf reads the catalog only for a request that has options.
func (p *Plugin) optionsOf(ctx context.Context, req api.VolumeCreateRequest) (t volumeOptions, err error) {
	if len(req.Options) == 0 {
		return t, nil
	}
	t.values = req.Options
	t.allow = option.Allow{Advanced: req.AllowAdvancedOptions, Experimental: req.AllowExperimentalOptions, Deprecated: req.AllowDeprecatedOptions}
	t.catalog, err = p.installed.Catalog(ctx)
	return t, err
}

// apply gives a new volume, which has its subvolumes, its options.
func (t volumeOptions) apply(pool option.Pool, v *state.Volume) error {
	if t.sharded {
		v.Options = map[string]string{shardOption(): volfile.On}
	}
	if t.catalog == nil {
		return nil
	}
	outcome, err := t.catalog.Set(pool, *v, t.values, t.allow)
	if err != nil {
		return rest.Invalid(`field "options": %v`, err)
	}
	if v.Options = outcome.Options; t.sharded && v.Options[shardOption()] != volfile.On {
		return rest.Invalid(`field "options" turns features.shard off, which would cut the bricks' sharded files short; leave it out`)
	}
	return nil
}

// present shows a new volume with the notes on its options.
func (t volumeOptions) present(snap *store.Snapshot, v state.Volume, answers transaction.Answers) api.Volume {
	shown := present(snap, v, answers)
	if t.catalog != nil {
		outcome, _ := t.catalog.Set(snap, v, t.values, t.allow) // apply has taken them
		shown.OptionNotes = append(shown.OptionNotes, outcome.Notes...)
	}
	return shown
}

// under returns the spec as the cluster options have it.
func (o createSpec) under(policy state.Policy, candidates []placement.Candidate) createSpec {
	if !o.saysDeferral {
		o.noDeferral = policy.RefuseDegraded
	}
	if policy.ProvisionerFallback && o.listed == nil && o.filter.Provisioner == state.LVM {
		if !placement.Fits(o.request(), candidates) {
			o.filter.Provisioner = ""
		}
	}
	return o
}

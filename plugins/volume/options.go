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
func (h creator) optionsOf(ctx context.Context, req api.VolumeCreateRequest) (opts volumeOptions, err error) {
	if len(req.Options) == 0 {
		return opts, nil
	}
	opts.values = req.Options
	opts.allow = option.Allow{
		Advanced: req.AllowAdvancedOptions, Experimental: req.AllowExperimentalOptions, Deprecated: req.AllowDeprecatedOptions,
	}
	opts.catalog, err = h.installed.Catalog(ctx)
	return opts, err
}

// apply gives a new volume, which has its subvolumes, its options.
func (opts volumeOptions) apply(pool option.Pool, v *state.Volume) error {
	if opts.sharded {
		v.Options = map[string]string{shardOption(): volfile.On}
	}
	if opts.catalog == nil {
		return nil
	}
	outcome, err := opts.catalog.Set(pool, *v, opts.values, opts.allow)
	if err != nil {
		return rest.Invalid(`field "options": %v`, err)
	}
	v.Options = outcome.Options
	if opts.sharded && v.Options[shardOption()] != volfile.On {
		return rest.Invalid(`field "options" turns features.shard off, which would cut the bricks' sharded files short; leave it out`)
	}
	return nil
}

// present shows a new volume with the notes on its options.
func (opts volumeOptions) present(snap *store.Snapshot, v state.Volume, answers transaction.Answers) api.Volume {
	shown := present(snap, v, answers)
	if opts.catalog != nil {
		outcome, _ := opts.catalog.Set(snap, v, opts.values, opts.allow) // apply has taken them
		shown.OptionNotes = append(shown.OptionNotes, outcome.Notes...)
	}
	return shown
}

// under returns the spec as the cluster options have it.
func (spec createSpec) under(policy state.Policy, candidates []placement.Candidate) createSpec {
	if !spec.saysDeferral {
		spec.noDeferral = policy.RefuseDegraded
	}
	if policy.ProvisionerFallback && spec.listed == nil && spec.filter.Provisioner == state.LVM {
		if !placement.Fits(spec.request(), candidates) {
			spec.filter.Provisioner = ""
		}
	}
	return spec
}

package volume

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/loop"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/state"
)

// maxName leaves room for what is added to a volume's name in the names of
// files and extended attributes, which hold 255 bytes.
const maxName = 128

// createSpec is a create request that has been checked.
type createSpec struct {
	name     string
	capacity uint64
	metadata map[string]string
	shape    placement.Shape
	filter   placement.Filter
	// listed is nil unless the request names the bricks, and shape is zero then.
	listed *listing
	// unchecked refuses a spec whose former bricks were not checked, if the records
	// give no plainer cause.
	unchecked error
	// averageFileSize is kept for the arbiters of later expansions.
	averageFileSize uint64
	// noDeferral forbids bricks on offline peers.
	noDeferral bool
	// saysDeferral is set if the request, and not the pool, decides that.
	saysDeferral bool
	options      volumeOptions
}

// specOf checks all that can be checked without the pool's records.
func specOf(req api.VolumeCreateRequest) (createSpec, error) {
	spec := createSpec{name: req.Name, capacity: req.Size, noDeferral: req.AllowDegraded != nil && !*req.AllowDegraded}
	spec.averageFileSize = req.AverageFileSize
	spec.saysDeferral = req.AllowDegraded != nil
	err := checkName(req.Name)
	if err != nil {
		return spec, err
	}
	if err = checkFeatures(req); err != nil {
		return spec, err
	}
	if spec.metadata, err = rest.MergeMetadata(nil, req.Metadata); err != nil {
		return spec, err
	}
	if spec.filter, err = filterOf(req); err != nil {
		return spec, err
	}
	if req.Size == 0 && len(req.Subvols) > 0 {
		listed, err := listingOf(req)
		spec.listed = &listed
		return spec, err
	}
	if spec.shape, err = shapeOf(req); err != nil {
		return spec, err
	}
	// Of the provisioners, loop makes the largest bricks.
	if draft.Claim(spec.filter.Provisioner, spec.shape.BrickSize, spec.shape.ReservePercent) == math.MaxUint64 {
		return spec, rest.Invalid(`field "size" makes bricks of %s; the largest is %s with loop, and %s with lvm, snapshot reserve included; `+
			`lower "size" or raise "distribute"`,
			size.Format(spec.shape.BrickSize), size.Format(loop.MaxSize), size.Format(lvm.MaxSize))
	}
	return spec, nil
}

func checkName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	switch {
	case name == "":
		return rest.Invalid(`field "name" is empty; name the volume with letters, digits, "_" and "-"`)
	case len(name) > maxName:
		return rest.Invalid(`field "name" has %d bytes; give at most %d`, len(name), maxName)
	case strings.Trim(name, allowed) != "" || name[0] == '-':
		return rest.Invalid(`field "name" is %q; use only letters, digits, "_" and "-", and do not start with "-"`, name)
	case name == "all" || name == "options-group":
		return rest.Invalid(`field "name" is %q, which has a meaning of its own in commands and routes; choose another`, name)
	}
	return nil
}

func checkFeatures(req api.VolumeCreateRequest) error {
	flags := []string{api.FlagAllowMountAsBrick, api.FlagAllowRootDir, api.FlagCreateBrickDir, api.FlagReuseBricks}
	for _, flag := range slices.Sorted(maps.Keys(req.Flags)) {
		if !slices.Contains(flags, flag) {
			return rest.Invalid(`field "flags" has the unknown key %q; the flags are %s`, flag, strings.Join(flags, ", "))
		}
	}
	if req.Transport != "" && req.Transport != api.TransportTCP {
		return rest.Invalid(`field "transport" is %q; only "tcp" is supported`, req.Transport)
	}
	return nil
}

func filterOf(req api.VolumeCreateRequest) (placement.Filter, error) {
	f := placement.Filter{Provisioner: state.Provisioner(req.Provisioner), LimitZones: req.LimitZones, ExcludeZones: req.ExcludeZones}
	if !slices.Contains([]state.Provisioner{"", state.Loop, state.LVM}, f.Provisioner) {
		return f, rest.Invalid(`field "provisioner" is %q; give "lvm" or "loop", or leave it out to use any device`, req.Provisioner)
	}
	var err error
	if f.LimitPeers, err = peerIDs("limit-peers", req.LimitPeers); err != nil {
		return f, err
	}
	f.ExcludePeers, err = peerIDs("exclude-peers", req.ExcludePeers)
	return f, err
}

func peerIDs(field string, texts []string) ([]uuid.UUID, error) {
	var ids []uuid.UUID
	for _, text := range texts {
		id, err := uuid.Parse(text)
		if err != nil {
			return nil, rest.Invalid("field %q has %q, which is not a peer id; GET /v1/peers lists the ids", field, text)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// request is the planner's part of a spec that names no bricks.
func (spec createSpec) request() placement.Request {
	return placement.Request{Volume: spec.name, Shape: spec.shape, Filter: spec.filter, NoDeferral: spec.noDeferral, Claim: draft.Claim}
}

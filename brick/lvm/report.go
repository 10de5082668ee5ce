package lvm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	// formatTag on a group is followed by the lowest format that can use it.
	formatTag = "bricklayer.format="
	// brickTag on a pool or thin volume is followed by the brick's id.
	brickTag = "bricklayer.brick="
	// readyTag on a thin volume says that its file system is finished.
	readyTag = "bricklayer.ready"

	physicalFields = "pv_name,pv_uuid,vg_name,vg_extent_count,vg_free_count"
	volumeFields   = "lv_name,lv_uuid,lv_layout,lv_role,lv_size,lv_metadata_size,lv_tags,vg_tags"
)

func reportArgs(fields string) []string {
	return []string{"--reportformat", "json", "--units", "b", "--nosuffix", "--options", fields}
}

// number is a figure in a report, which is empty where it does not apply.
type number uint64

func (n *number) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	value, err := strconv.ParseUint(string(text), 10, 64)
	*n = number(value)
	return err
}

// list is a comma-separated field of a report.
type list []string

func (l *list) UnmarshalText(text []byte) error {
	*l = strings.Split(string(text), ",")
	return nil
}

// value returns what follows prefix in the first entry that has it.
func (l list) value(prefix string) string {
	for _, entry := range l {
		if rest, ok := strings.CutPrefix(entry, prefix); ok {
			return rest
		}
	}
	return ""
}

// parseReport insists on the named section, so that output of another shape
// is never taken for an empty disk.
func parseReport[Row any](out []byte, section string) ([]Row, error) {
	var doc struct{ Report []map[string][]Row }
	if err := json.Unmarshal(out, &doc); err != nil {
		return nil, fmt.Errorf("read LVM's report: %w", err)
	}
	if len(doc.Report) != 1 || doc.Report[0][section] == nil {
		return nil, fmt.Errorf("read LVM's report: it has no single %q section", section)
	}
	return doc.Report[0][section], nil
}

// physical is a row of pvs.
type physical struct {
	Path    string `json:"pv_name"`
	UUID    string `json:"pv_uuid"`
	Group   string `json:"vg_name"`
	Extents number `json:"vg_extent_count"`
	Free    number `json:"vg_free_count"`
}

func parsePhysical(out []byte) ([]physical, error) { return parseReport[physical](out, "pv") }

func (pv physical) is(device uuid.UUID) bool {
	return strings.ReplaceAll(pv.UUID, "-", "") == pvUUID(device)
}

// volume is a row of lvs.
type volume struct {
	Name         string `json:"lv_name"`
	UUID         string `json:"lv_uuid"`
	Layout       list   `json:"lv_layout"`
	Role         list   `json:"lv_role"`
	Size         number `json:"lv_size"`
	MetadataSize number `json:"lv_metadata_size"`
	Tags         list   `json:"lv_tags"`
	GroupTags    list   `json:"vg_tags"`
}

// parseVolumes refuses volumes that a later version laid out.
func parseVolumes(out []byte) ([]volume, error) {
	volumes, err := parseReport[volume](out, "lv")
	if err != nil || len(volumes) == 0 {
		return nil, err
	}
	if format, err := strconv.Atoi(volumes[0].GroupTags.value(formatTag)); err == nil && format > state.Format {
		return nil, storage.Errorf(storage.ErrDeviceMissing,
			"the volume group has format %d, and this version reads up to %d; upgrade glusterd2", format, state.Format)
	}
	return volumes, nil
}

func (v volume) ready() bool      { return slices.Contains(v.Tags, readyTag) }
func (v volume) spare() bool      { return slices.Contains(v.Role, "spare") }
func (v volume) selector() string { return `lv_uuid="` + v.UUID + `"` }

// hidden is true of the spare, and of the two parts of a pool.
func (v volume) hidden() bool { return strings.HasPrefix(v.Name, "[") }

// brick is the id in the volume's tag, or uuid.Nil.
func (v volume) brick() uuid.UUID {
	id, err := uuid.Parse(v.Tags.value(brickTag))
	if err != nil || v.hidden() {
		return uuid.Nil
	}
	return id
}

func ofBrick(id uuid.UUID) func(volume) bool {
	return func(v volume) bool { return id != uuid.Nil && v.brick() == id }
}

// takes is what the volume takes from its group. A pool stands for its parts
// and for its thin volumes.
func (v volume) takes() uint64 {
	if slices.Contains(v.Layout, "sparse") || v.hidden() && !v.spare() {
		return 0
	}
	return uint64(v.Size + v.MetadataSize)
}

// items sums volumes up by brick, in order of brick id.
func items(volumes []volume) []storage.Item {
	byBrick := map[uuid.UUID]storage.Item{}
	for _, v := range volumes {
		if id := v.brick(); id != uuid.Nil {
			item := byBrick[id]
			byBrick[id] = storage.Item{BrickID: id, Size: item.Size + v.takes(), Ready: item.Ready || v.ready()}
		}
	}
	return slices.SortedFunc(maps.Values(byBrick), func(a, b storage.Item) int {
		return bytes.Compare(a.BrickID[:], b.BrickID[:])
	})
}

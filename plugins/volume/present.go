package volume

import (
	"maps"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/option"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// present shows a volume as the API does. Its login is left out.
func present(snap *store.Snapshot, v state.Volume, answers transaction.Answers) api.Volume {
	shown := api.Volume{
		ID: v.ID, Name: v.Name, Type: typeOf(v), Transport: api.TransportTCP, State: api.VolumeState(v.State),
		DistributeCount: len(v.Subvols), Capacity: v.Capacity,
		Options: option.Shown(v), Metadata: metadataOf(v), SnapList: []string{}, OptionNotes: []string{},
		Health: health.Of(snap, v, answers), BrickReasons: health.BrickReasons(snap, v, answers),
	}
	for _, sv := range v.Subvols {
		shown.Subvols = append(shown.Subvols, presentSubvol(snap, sv, answers))
	}
	first := shown.Subvols[0]
	shown.ReplicaCount, shown.ArbiterCount = first.ReplicaCount, first.ArbiterCount
	shown.DisperseCount, shown.DisperseDataCount = first.DisperseCount, first.DisperseDataCount
	shown.DisperseRedundancyCount = first.DisperseRedundancyCount
	return shown
}

func metadataOf(v state.Volume) map[string]string {
	metadata := map[string]string{api.MetadataProvisionType: api.ProvisionTypeAuto}
	if v.Capacity == 0 {
		metadata[api.MetadataProvisionType] = ""
	}
	maps.Copy(metadata, v.Metadata)
	return metadata
}

func typeOf(v state.Volume) api.VolumeType {
	switch kind, several := v.Subvols[0].Kind, len(v.Subvols) > 1; {
	case kind == state.Replicate && several:
		return api.VolumeDistributedReplicate
	case kind == state.Replicate:
		return api.VolumeReplicate
	case kind == state.Disperse && several:
		return api.VolumeDistributedDisperse
	case kind == state.Disperse:
		return api.VolumeDisperse
	}
	return api.VolumeDistribute
}

func presentSubvol(snap *store.Snapshot, sv state.Subvol, answers transaction.Answers) api.Subvol {
	shown := api.Subvol{Name: sv.Name, Type: api.SubvolDistribute, ReplicaCount: 1}
	for _, slot := range sv.Slots {
		shown.Bricks = append(shown.Bricks, presentBrick(snap, slot, answers))
		if _, postponed := sv.Postponed(slot.ID); postponed {
			shown.PostponedBricks = append(shown.PostponedBricks, slot.ID)
		}
		if slot.Arbiter {
			shown.ArbiterCount++
		}
	}
	shown.ReplacedBricks = []api.Brick{}
	for _, former := range sv.Rebuild.Former {
		if _, kept := snap.Brick(former.BrickRef); kept {
			shown.ReplacedBricks = append(shown.ReplacedBricks, presentBrick(snap, state.Slot{BrickRef: former.BrickRef}, answers))
		}
	}
	switch sv.Kind {
	case state.Replicate:
		shown.Type, shown.ReplicaCount = api.SubvolReplicate, len(sv.Slots)-shown.ArbiterCount
	case state.Disperse:
		shown.Type = api.SubvolDisperse
		shown.DisperseCount, shown.DisperseDataCount, shown.DisperseRedundancyCount = len(sv.Slots), sv.DataBricks(), sv.Redundancy
	}
	return shown
}

func presentBrick(snap *store.Snapshot, slot state.Slot, answers transaction.Answers) api.Brick {
	b, _ := snap.Brick(slot.BrickRef)
	// A report can be newer than the snapshot.
	report, _ := answers.Brick(slot.BrickRef)
	shown := api.Brick{
		ID: slot.ID, PeerID: slot.PeerID, Type: api.BrickData,
		VolumeID: b.VolumeID, VolumeName: b.VolumeName, Host: b.Host, Path: b.Path,
		Provisioned: b.Provisioned || report.Provisioned,
		RootDevice:  b.RootDevice, VgName: b.VgName, LvName: b.LvName, Claim: b.Claim,
	}
	if slot.Arbiter {
		shown.Type = api.BrickArbiter
	}
	return shown
}

func presentBrickStatus(snap *store.Snapshot, slot state.Slot, answers transaction.Answers) api.BrickStatus {
	shown := api.BrickStatus{Info: presentBrick(snap, slot, answers)}
	report, err := answers.Brick(slot.BrickRef)
	if err != nil {
		return shown
	}
	b, _ := snap.Brick(slot.BrickRef)
	shown.Online, shown.PID, shown.Port = report.Online, report.PID, report.Port
	shown.FSType, shown.MountOpts, shown.Device = b.FSType, report.Usage.MountOpts, report.Usage.Device
	shown.Size = api.Size{Capacity: report.Usage.Capacity, Used: report.Usage.Used, Free: report.Usage.Free}
	shown.Restarts, shown.Error, shown.LastError = report.Restarts, report.Error, report.LastError
	shown.HealBacklog = report.HealBacklog
	return shown
}

// clientSize is the space that a mount shows: each subvolume that serves is as
// full as its fullest online data brick.
func clientSize(snap *store.Snapshot, v state.Volume, answers transaction.Answers) api.Size {
	var total api.Size
	for _, sv := range v.Subvols {
		if !transaction.Group(sv, answers, transaction.Serving).Quorate() {
			continue
		}
		var fullest wire.Usage
		for _, slot := range sv.Slots {
			report, err := answers.Brick(slot.BrickRef)
			if err != nil || !report.Online || slot.Arbiter || report.Usage.Capacity == 0 {
				continue
			}
			b, _ := snap.Brick(slot.BrickRef)
			parts := uint64(1 + b.Disk.Others)
			part := wire.Usage{Capacity: report.Usage.Capacity / parts, Used: report.Usage.Used / parts, Free: report.Usage.Free / parts}
			if fullest.Capacity == 0 || part.Free < fullest.Free {
				fullest = part
			}
		}
		n := uint64(sv.DataBricks())
		total.Capacity += n * fullest.Capacity
		total.Used += n * fullest.Used
		total.Free += n * fullest.Free
	}
	return total
}

package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
)

// choices explains a plan peer by peer. The sites are as they were before it.
func choices(o order, sites []site, planned []state.Brick) []api.PeerChoice {
	explained := []api.PeerChoice{}
	if o.listed != nil {
		return explained
	}
	for _, s := range sites {
		own := slices.DeleteFunc(slices.Clone(planned), func(b state.Brick) bool { return b.PeerID != s.peer.ID })
		explained = append(explained, api.PeerChoice{PeerID: s.peer.ID, Bricks: len(own), Reason: whyChosen(o, s, sites, own)})
	}
	return explained
}

func whyChosen(o order, s site, all []site, own []state.Brick) string {
	if len(own) == 0 {
		verdict, remedy := judge(o, s, all)
		if remedy != "" || o.filter.bars(s.peer) != "" {
			return verdict
		}
		return fmt.Sprintf("has room (%s), but other peers rank higher", spaceOn(s.working(), o.filter.admits))
	}
	space := spaceOn(s, func(d state.Device) bool {
		return slices.ContainsFunc(own, func(b state.Brick) bool { return b.DeviceID == d.ID })
	})
	if slices.ContainsFunc(own, func(b state.Brick) bool { return s.failed[b.DeviceID] != "" }) {
		return s.failure(o.filter) + ", but too few other zones have room"
	}
	if !s.online {
		return fmt.Sprintf("is offline, but too few online zones have room (%s)", space)
	}
	return fmt.Sprintf("is online and has room (%s)", space)
}

// spaceOn gives the figures by which the planner ranks devices.
func spaceOn(s site, wanted func(state.Device) bool) string {
	var parts []string
	for _, d := range s.devices {
		if wanted(d) {
			parts = append(parts, fmt.Sprintf("%s: %s free, bricks so far: %d", d.Path, size.Format(d.Free()), d.Bricks))
		}
	}
	return strings.Join(parts, "; ")
}

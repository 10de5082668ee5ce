package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Explain explains a plan peer by peer. The candidates are as they were before it.
func Explain(o createSpec, candidates []Candidate, planned []state.Brick) []api.PeerChoice {
	explained := []api.PeerChoice{}
	if o.listed != nil {
		return explained
	}
	for _, s := range candidates {
		own := slices.DeleteFunc(slices.Clone(planned), func(b state.Brick) bool { return b.PeerID != s.Peer.ID })
		explained = append(explained, api.PeerChoice{PeerID: s.Peer.ID, Bricks: len(own), Reason: whyChosen(o, s, candidates, own)})
	}
	return explained
}

func whyChosen(o createSpec, s Candidate, all []Candidate, own []state.Brick) string {
	if len(own) == 0 {
		verdict, remedy := judge(o, s, all)
		if remedy != "" || o.filter.Excludes(s.Peer) != "" {
			return verdict
		}
		return fmt.Sprintf("has room (%s), but other peers rank higher", spaceOn(s.working(), o.filter.admits))
	}
	space := spaceOn(s, func(d state.Device) bool {
		return slices.ContainsFunc(own, func(b state.Brick) bool { return b.DeviceID == d.ID })
	})
	if slices.ContainsFunc(own, func(b state.Brick) bool { return s.Failed[b.DeviceID] != "" }) {
		return s.failure(o.filter) + ", but too few other zones have room"
	}
	if !s.Online {
		return fmt.Sprintf("is offline, but too few online zones have room (%s)", space)
	}
	return fmt.Sprintf("is online and has room (%s)", space)
}

// spaceOn gives the figures by which the planner ranks devices.
func spaceOn(s Candidate, wanted func(state.Device) bool) string {
	var parts []string
	for _, d := range s.Devices {
		if wanted(d) {
			parts = append(parts, fmt.Sprintf("%s: %s free, bricks so far: %d", d.Path, size.Format(d.Free()), d.Bricks))
		}
	}
	return strings.Join(parts, "; ")
}

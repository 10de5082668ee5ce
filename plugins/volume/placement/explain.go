package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Explain gives the reasons for a plan, peer by peer. The candidates are as they were before it.
func Explain(req Request, candidates []Candidate, planned []state.Brick) []api.PeerChoice {
	explained := []api.PeerChoice{}
	for _, c := range candidates {
		own := slices.DeleteFunc(slices.Clone(planned), func(b state.Brick) bool { return b.PeerID != c.Peer.ID })
		explained = append(explained, api.PeerChoice{PeerID: c.Peer.ID, Bricks: len(own), Reason: whyChosen(req, c, candidates, own)})
	}
	return explained
}

func whyChosen(req Request, c Candidate, all []Candidate, own []state.Brick) string {
	if len(own) == 0 {
		verdict, remedy := judge(req, c, all)
		if remedy != "" || req.Filter.Excludes(c.Peer) != "" {
			return verdict
		}
		return fmt.Sprintf("has room (%s), but other peers rank higher", spaceOn(c.working(), req.Filter.allows))
	}
	space := spaceOn(c, func(d state.Device) bool {
		return slices.ContainsFunc(own, func(b state.Brick) bool { return b.DeviceID == d.ID })
	})
	if slices.ContainsFunc(own, func(b state.Brick) bool { return c.Failed[b.DeviceID] != "" }) {
		return c.failure(req.Filter) + ", but too few other zones have room"
	}
	if !c.Online {
		return fmt.Sprintf("is offline, but too few online zones have room (%s)", space)
	}
	return fmt.Sprintf("is online and has room (%s)", space)
}

// spaceOn gives the figures by which the planner ranks devices.
func spaceOn(c Candidate, wanted func(state.Device) bool) string {
	var parts []string
	for _, d := range c.Devices {
		if wanted(d) {
			parts = append(parts, fmt.Sprintf("%s: %s free, bricks so far: %d", d.Path, size.Format(d.Free()), d.Bricks))
		}
	}
	return strings.Join(parts, "; ")
}

package repair

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

func TestANamedDirectoryMustHaveRoomForWhatItWillBeFilledWith(t *testing.T) {
	disk := func(capacity, used uint64) wire.Usage {
		return wire.Usage{Device: "sdb", Capacity: capacity * mib, Used: used * mib, Free: (capacity - used) * mib}
	}
	for name, c := range map[string]struct {
		source wire.Usage
		held   uint64
		room   wire.Usage
		copies int
		force  bool
		want   string
	}{
		"a smaller disk that holds the files": {disk(1000, 900), 100, disk(200, 10), 1, false, ""},
		"one that does not, even with force": {
			disk(1000, 900), 300, disk(200, 10), 1, true, "190.0 MiB free, and would have to take 300.0 MiB",
		},
		"two bricks on it":                      {disk(1000, 900), 100, disk(200, 10), 2, false, "take 200.0 MiB"},
		"a large disk that is nearly full":      {disk(1000, 900), 300, disk(2000, 1900), 1, false, "too small"},
		"a blank disk like the full ones":       {disk(1000, 999), 1200, disk(1000, 30), 1, false, ""},
		"but not for two bricks":                {disk(1000, 999), 1200, disk(1000, 30), 2, false, "too small"},
		"files that are not counted":            {disk(1000, 900), 0, disk(200, 10), 1, false, `or set "force"`},
		"files that are not counted, and force": {disk(1000, 900), 0, disk(200, 10), 1, true, ""},
		"a peer that does not tell its room":    {disk(1000, 900), 300, wire.Usage{}, 1, false, ""},
	} {
		s := newNamedStage(t, api.VolumeCreateRequest{Replica: 3})
		for i := range 3 {
			s.report(i, func(r *wire.BrickReport) { r.Usage, r.Held = c.source, c.held*mib })
		}
		dir := draft.Directory{PeerID: s.peers[3].ID, Path: "/new"}
		answers := transaction.Answers{dir.PeerID: {Report: wire.Report{OldBricks: map[string]wire.OldBrick{dir.Path: {Room: c.room}}}}}
		err := lackOfRoom(slices.Repeat([]plannedCopies{{s.view(), []draft.Directory{dir}}}, c.copies), answers, c.force)
		if c.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
		}
	}
}

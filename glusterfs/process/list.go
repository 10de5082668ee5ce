package process

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Listing holds the ids of a peer's GlusterFS processes.
type Listing struct {
	// Bricks is keyed by brick.
	Bricks    map[uuid.UUID][]int
	SelfHeals []int
}

// List lists this peer's processes as the kernel shows them, whoever started
// them. It takes no handles, so it is for reporting only.
func (r *Runner) List() (Listing, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return Listing{}, fmt.Errorf("list processes: %w", err)
	}
	listing := Listing{Bricks: map[uuid.UUID][]int{}}
	ours := func(arg string) bool { return strings.HasSuffix(arg, "-uuid="+r.config.PeerID.String()) }
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// A process may end at any point, and then has no command line.
		if s, err := readStatus(pid); err != nil || !s.isGlusterFS() {
			continue
		}
		cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		args := arguments(strings.Split(string(cmdline), "\x00"))
		switch id, isMux, isServer := args.server(); {
		case !slices.ContainsFunc(args, ours):
		case isServer && isMux:
			for _, brick := range bricksHeldBy(pid) {
				listing.Bricks[brick] = append(listing.Bricks[brick], pid)
			}
		case isServer:
			listing.Bricks[id] = append(listing.Bricks[id], pid)
		case args.value("--process-name") == "glustershd":
			listing.SelfHeals = append(listing.SelfHeals, pid)
		}
	}
	return listing, nil
}

// bricksHeldBy lists the bricks that a mux process has open, whatever stage
// its attach log gives them. One that is ending has none.
func bricksHeldBy(pid int) (bricks []uuid.UUID) {
	list, err := openAttachLog(pid)
	if err != nil {
		return nil
	}
	defer list.file.Close()
	_, entries, _ := list.read()
	open, _ := descriptorsOf(pid)
	for _, e := range entries {
		if len(open.below(e.Root)) > 0 {
			bricks = append(bricks, e.Brick)
		}
	}
	return bricks
}

package process

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/proc"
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
	pids, err := proc.PIDs()
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Bricks: map[uuid.UUID][]int{}}
	for _, pid := range pids {
		// A process may end at any point, and then has no command line.
		if s, err := proc.StatusOf(pid); err != nil || !isGlusterFS(s) {
			continue
		}
		args, _ := proc.ArgsOf(pid)
		switch id, isMux, isServer := serverOf(args); {
		case !r.owns(args):
		case isServer && isMux:
			for _, brick := range bricksHeldBy(pid) {
				listing.Bricks[brick] = append(listing.Bricks[brick], pid)
			}
		case isServer:
			listing.Bricks[id] = append(listing.Bricks[id], pid)
		case args.Value("--process-name") == "glustershd":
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

package bench

import (
	"fmt"
	"os"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

// floor has no manager. It makes the disks by script, and runs Bricklayer's
// graphs from files, on ports that it knows, with no self-heal daemon.
type floor struct {
	hosts *site
	// attached has the first volume's processes take on all later bricks.
	attached bool
	started  int
}

func (r *run) newFloor(d disks, attached bool) *floor {
	name := "floor, a process a brick"
	if attached {
		name = "floor, bricks attached"
	}
	return &floor{hosts: r.newSite(name, d), attached: attached}
}

func (f *floor) site() *site { return f.hosts }

func (f *floor) source(volume string) string { return host.StateDir + "/" + volume + ".vol" }

// retire leaves the volume: with no manager, nothing looks at it again.
func (*floor) retire(string) error { return nil }

func (f *floor) createStarted(volume string) error {
	const firstPort = 49152
	attach, port := f.attached && f.started > 0, firstPort+f.started
	if attach {
		port = firstPort
	}
	f.started++
	layout := f.layout(volume, port)
	err := f.hosts.onServers(func(i int, h host.Host) error {
		text, err := volfile.Brick(layout.Volume, layout.Bricks[i], false)
		if err != nil {
			return err
		}
		if err := f.writeVolfile(h, volume, text); err != nil {
			return err
		}
		return f.serve(h, layout.Volume, port, attach)
	})
	if err != nil {
		return err
	}
	text, err := volfile.Client(layout)
	if err != nil {
		return err
	}
	return f.writeVolfile(f.hosts.client, volume, text)
}

// serve makes a host's brick, and returns once it is served.
func (f *floor) serve(h host.Host, v state.Volume, port int, attach bool) error {
	socket := fmt.Sprintf("%s/%d.socket", host.StateDir, port)
	script := f.hosts.diskScript() + `mkdir -p "$4/.glusterfs/indices"; setfattr -n trusted.glusterfs.volume-id -v "$5" "$4"`
	args := append(f.hosts.diskArgs(v.Name), brickDir(v.Name), "0x"+strings.ReplaceAll(v.ID.String(), "-", ""))
	if !attach {
		// It goes to the background when it is ready.
		script += `; shift 5; exec glusterfsd "$@"`
		args = append(args, "--volfile", f.source(v.Name), "--socket-file", socket, "--log-file", host.GlusterLogDir+"/"+v.Name+".log",
			"--process-name", "brick", "--brick-name", brickDir(v.Name),
			"--xlator-option", fmt.Sprintf("%s-server.listen-port=%d", v.Name, port),
			"--xlator-option", "*-posix.glusterd-uuid="+uuid.NewString())
	}
	if _, err := f.hosts.shell(h, script, args...); err != nil || !attach {
		return err
	}
	outside, err := h.OutsidePath(socket)
	if err != nil {
		return err
	}
	return rpc.Control{Socket: outside}.AttachBrick(f.hosts.run.ctx, f.source(v.Name))
}

func (f *floor) writeVolfile(h host.Host, volume, text string) error {
	path, err := h.OutsidePath(f.source(volume))
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// layout sends clients straight to the bricks' port.
func (f *floor) layout(volume string, port int) volfile.Layout {
	l := volfile.Layout{Format: state.Format, ClientPorts: map[uuid.UUID]int{}}
	subvol := state.Subvol{Name: volume + "-replicate-0", Kind: state.Replicate}
	for i, h := range f.hosts.servers {
		ref := state.BrickRef{ID: uuid.New(), PeerID: uuid.New()}
		subvol.Slots = append(subvol.Slots, state.Slot{Name: fmt.Sprintf("%s-client-%d", volume, i), BrickRef: ref})
		l.Bricks = append(l.Bricks, state.Brick{BrickRef: ref, Host: h.Address().String(), Path: brickDir(volume)})
		l.ClientPorts[ref.PeerID] = port
	}
	l.Volume = state.Volume{
		ID: uuid.New(), Name: volume, Subvols: []state.Subvol{subvol},
		Login: state.Login{Username: uuid.NewString(), Password: uuid.NewString()},
	}
	return l
}

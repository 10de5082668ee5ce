package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/moby/sys/mountinfo"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// Audit waits until the pool is in order: claims add up, live peers agree, and
// all that is on their hosts has an owner. Every scenario ends with one.
func (p *Pool) Audit() {
	p.t.Helper()
	require.NoError(p.t, poll(p.t.Context(), auditPatience, p.audit), "audit")
}

func (p *Pool) audit(ctx context.Context) error {
	live := p.Live()
	if len(live) == 0 {
		return hopeless{errors.New("no daemon is left to audit")}
	}
	for _, peer := range p.Peers {
		for _, sign := range []string{"panic: ", "panic serving", "fatal error: "} {
			if strings.Contains(peer.Console(), sign) {
				return hopeless{fmt.Errorf("a daemon of %s printed %q", peer.Name(), sign)}
			}
		}
	}
	observed := map[uuid.UUID]observation{}
	for _, peer := range live {
		var o observation
		err := peer.ask(ctx, func(ctx context.Context) (err error) {
			o, err = peer.observe(ctx)
			return err
		})
		if err != nil {
			return err
		}
		observed[peer.ID] = o
	}
	if found := problems(observed); len(found) > 0 {
		return errors.New(strings.Join(found, "\n"))
	}
	return nil
}

func (p *Peer) observe(ctx context.Context) (o observation, err error) {
	o.name, o.servers, o.held = p.Name(), map[int][]string{}, map[int][]string{}
	if o.answers.Peers, err = p.API.Peers(ctx, client.Filter{}); err != nil {
		return o, err
	}
	if o.answers.Devices, err = p.API.Devices(ctx); err != nil {
		return o, err
	}
	if o.answers.Volumes, err = p.API.Volumes(ctx, client.Filter{}); err != nil {
		return o, err
	}
	for _, volume := range o.answers.Volumes {
		bricks, err := p.API.VolumeBricks(ctx, volume.Name)
		if err != nil {
			return o, err
		}
		for _, brick := range bricks {
			if brick.Info.PeerID == p.ID && brick.Online {
				o.servers[brick.PID] = append(o.servers[brick.PID], rootOf(brick.Info))
				o.online = append(o.online, brick.Info.ID)
			}
		}
	}
	for pid := range o.servers {
		o.held[pid] = p.rootsOpenIn(ctx, pid)
	}
	o.inventory, err = p.inventory(ctx)
	return o, err
}

// Images lists the image files on the host's disk, half-made ones included.
func (n *Node) Images() []string {
	n.t.Helper()
	found, err := n.inventory(n.t.Context())
	require.NoError(n.t, err)
	var images []string
	for image := range found.images {
		images = append(images, image)
	}
	return images
}

func (n *Node) inventory(ctx context.Context) (inv inventory, err error) {
	result, err := n.Try(ctx, "find", host.DiskDir, "-ignore_readdir_race", "-type", "f", "(", "-name", "*.img", "-o", "-name", "*.tmp", ")", "-printf", `%s %p\n`)
	if err != nil {
		return inv, err
	}
	inv.images = map[string]uint64{}
	for line := range strings.Lines(result.Stdout) {
		size, image, _ := strings.Cut(strings.TrimSpace(line), " ")
		if inv.images[image], err = strconv.ParseUint(size, 10, 64); err != nil {
			return inv, err
		}
	}

	if result, err = n.Try(ctx, "cat", "/proc/self/mountinfo"); err != nil {
		return inv, err
	}
	mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(result.Stdout), nil)
	if err != nil {
		return inv, err
	}
	for _, m := range mounts {
		if m.FSType == "fuse.glusterfs" || strings.HasPrefix(m.Mountpoint, RunDir+"/") {
			inv.mounts = append(inv.mounts, m.Mountpoint)
		}
	}
	for _, m := range n.mounts {
		inv.wanted = append(inv.wanted, m.Dir)
	}

	if inv.loops, err = n.Host.LoopDevices(); err != nil {
		return inv, err
	}
	maps.DeleteFunc(inv.loops, func(_, file string) bool { return file == stateDiskImage })
	inv.processes, err = n.processes(ctx, "glusterfs", "glusterfsd")
	return inv, err
}

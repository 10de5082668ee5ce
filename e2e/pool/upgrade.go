package pool

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

// LastRelease returns the directory with the programs of the last release.
func (r *Rig) LastRelease(t T) string {
	t.Helper()
	target := filepath.Join(r.bin.Dir, "last-release")
	r.lastRelease.Do(func() {
		// It is shared, so no one scenario's end may cut it short.
		ctx := context.WithoutCancel(t.Context())
		var complaints strings.Builder
		script := exec.CommandContext(ctx, filepath.Join(filepath.Dir(r.logDir), "scripts", "last-release"))
		script.Stderr = &complaints
		built, err := script.Output()
		if err != nil {
			r.lastReleaseErr = fmt.Errorf("%s: %w: %s", script, err, complaints.String())
			return
		}
		r.lastReleaseErr = runOutside(ctx, "cp", "-r", strings.TrimSpace(string(built)), target)
	})
	require.NoError(t, r.lastReleaseErr)
	return target
}

// InstallLastRelease puts the last release's programs on the peer. A daemon
// that runs is not disturbed.
func (p *Peer) InstallLastRelease() {
	p.t.Helper()
	for _, program := range programs() {
		p.Install(program, filepath.Join(p.pool.rig.LastRelease(p.t), program))
	}
}

// InstallCurrent puts the programs under test on the peer. A daemon that runs
// is not disturbed.
func (p *Peer) InstallCurrent() {
	p.t.Helper()
	p.pool.installCurrent(p.Node)
}

func (p *Pool) installCurrent(n *Node) {
	p.t.Helper()
	n.Install("glustercli", filepath.Join(p.rig.bin.Dir, "glustercli"))
	n.Install("glusterd2", p.rig.Daemon(p.t, p.spec.Crashable))
}

// Upgrade restarts this one daemon as the current build. Its bricks run on.
func (p *Peer) Upgrade() {
	p.t.Helper()
	p.InstallCurrent()
	p.StopDaemon()
	p.StartDaemon()
}

// Upgrade takes the pool to the current build as an operator would: it installs
// that on every peer, which must be up, and has a rollout restart the daemons.
// Bricks run on. The pool has the current format when it returns.
func (p *Pool) Upgrade() {
	p.t.Helper()
	for _, peer := range p.Peers {
		peer.InstallCurrent()
	}
	p.spec.LastRelease = false
	via := p.Peers[0]
	_, err := via.API.StartRollout(p.t.Context())
	require.NoError(p.t, err)
	via.AwaitRollout(api.RolloutDone, fmt.Sprintf("%d restarted", len(p.Peers)))
}

// Package processtest runs real GlusterFS processes for tests, with no daemon and no store.
package processtest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/shd"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

// Peer is the least that real GlusterFS processes need of a daemon.
type Peer struct {
	t      *testing.T
	host   string
	port   int
	Dir    string
	Config process.Config
	Runner *process.Runner
	ports  *brickport.Allocator
	Server *rpc.Server
	// StopServing closes the listeners and every connection.
	StopServing func()

	mu       sync.Mutex
	volumes  map[string]volfile.Layout
	signedIn map[string]int
	// Refusal, if set, is the answer to every fetch.
	Refusal error
}

// NewPeer starts to serve. Give each peer a run of 100 ports below those that the kernel assigns.
func NewPeer(t *testing.T, host string, firstPort int, runDir string) *Peer {
	testns.Require(t, "glusterfsd", "glusterfs", "mount.glusterfs")
	dir := t.TempDir()
	p := &Peer{
		t: t, host: host, port: firstPort, Dir: dir,
		ports:   brickport.NewAllocator(brickport.Range{Low: firstPort + 1, High: firstPort + 99}),
		volumes: map[string]volfile.Layout{},
		Config: process.Config{
			PeerID: uuid.New(), RunDir: filepath.Join(dir, runDir), LogDir: filepath.Join(dir, "log"),
			VolfileSocket: filepath.Join(dir, runDir, "glusterd2.socket"),
		},
	}
	var err error
	p.Runner, err = process.NewRunner(p.Config)
	require.NoError(t, err)
	p.Serve()
	t.Cleanup(func() {
		p.StopServing()
		if t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(p.Config.LogDir, "*.log"))
			bricks, _ := filepath.Glob(filepath.Join(p.Config.LogDir, "bricks", "*.log"))
			for _, log := range append(logs, bricks...) {
				text, _ := os.ReadFile(log)
				t.Logf("%s:\n%s", log, text[max(0, len(text)-6000):])
			}
		}
	})
	return p
}

// Serve starts a server that knows of no brick, as after a daemon's restart.
func (p *Peer) Serve() {
	p.signedIn = map[string]int{}
	server := rpc.NewServer(p, logrus.New())
	p.Server = server
	runDir, err := os.Open(p.Config.RunDir)
	require.NoError(p.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	for network, address := range map[string]string{
		"unix": fmt.Sprintf("/proc/self/fd/%d/glusterd2.socket", runDir.Fd()),
		"tcp":  p.address(),
	} {
		listener, err := net.Listen(network, address)
		require.NoError(p.t, err)
		group.Go(func() { <-ctx.Done(); _ = listener.Close() })
		group.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				group.Go(func() { server.ServeConn(ctx, conn) })
			}
		})
	}
	p.StopServing = func() { cancel(); group.Wait(); _ = runDir.Close() }
}

func (p *Peer) address() string { return net.JoinHostPort(p.host, fmt.Sprint(p.port)) }

// Volfile implements rpc.Backend.
func (p *Peer) Volfile(_ context.Context, id volfile.ID, _ rpc.Caller) (rpc.Volfile, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Refusal != nil {
		return rpc.Volfile{}, p.Refusal
	}
	if l, ok := p.volumes[id.Volume]; ok {
		text, err := volfile.Client(l)
		return rpc.Volfile{Text: text, Servers: []string{p.address(), fmt.Sprint("127.0.0.2:", p.port)}}, err
	}
	for _, l := range p.volumes {
		for _, b := range l.Bricks {
			if b.ID == id.Brick {
				text, err := volfile.Brick(l.Volume, b, false)
				return rpc.Volfile{Text: text}, err
			}
		}
	}
	return rpc.Volfile{}, rpc.ErrNotFound
}

// VolumeID implements rpc.Backend.
func (p *Peer) VolumeID(_ context.Context, name string) (uuid.UUID, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.volumes[name].Volume.ID, nil
}

// BeforePort implements rpc.Backend.
func (p *Peer) BeforePort(ctx context.Context, path string, _ bool) error {
	_, err := p.BrickPort(ctx, path)
	return err
}

// BrickPort implements rpc.Backend.
func (p *Peer) BrickPort(_ context.Context, path string) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if port := p.signedIn[path]; port != 0 {
		return port, nil
	}
	return 0, rpc.ErrNotFound
}

// SignIn implements rpc.Backend.
func (p *Peer) SignIn(_ context.Context, path string, port int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.signedIn[path] = port
	return nil
}

// SignOut implements rpc.Backend.
func (p *Peer) SignOut(ctx context.Context, path string, _ int) error {
	return p.SignIn(ctx, path, 0)
}

// Define records a volume of equal subvolumes. The kind "arbiter" is replica 2
// with an arbiter.
func (p *Peer) Define(name string, kind state.SubvolKind, subvols, width int) volfile.Layout {
	l := volfile.Layout{
		Volume:      state.Volume{ID: uuid.New(), Name: name, Login: state.Login{Username: uuid.NewString(), Password: uuid.NewString()}},
		ClientPorts: map[uuid.UUID]int{p.Config.PeerID: p.port},
	}
	for i := range subvols {
		s := state.Subvol{Kind: kind}
		for range width {
			ref := state.BrickRef{ID: uuid.New(), PeerID: p.Config.PeerID}
			s.Slots = append(s.Slots, state.Slot{Name: fmt.Sprintf("%s-client-%d", name, len(l.Bricks)), BrickRef: ref})
			l.Bricks = append(l.Bricks, state.Brick{
				BrickRef: ref, VolumeID: l.Volume.ID, VolumeName: name, Host: p.host, Path: filepath.Join(p.Dir, ref.ID.String()),
			})
		}
		switch kind {
		case "arbiter":
			s.Kind, s.Slots[2].Arbiter = state.Replicate, true
		case state.Disperse:
			s.Redundancy = 1
		default:
		}
		s.Name = fmt.Sprintf("%s-%s-%d", name, s.Kind, i)
		l.Volume.Subvols = append(l.Volume.Subvols, s)
	}
	p.Record(l)
	return l
}

// Record has the peer serve the volfiles of a volume.
func (p *Peer) Record(l volfile.Layout) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.volumes[l.Volume.Name] = l
}

// Launch starts a process for a brick, and neither prepares its root nor waits.
func (p *Peer) Launch(b state.Brick) *process.Brick {
	port, err := p.ports.Take()
	require.NoError(p.t, err)
	running, err := p.Runner.StartBrick(b, false, port)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = running.Stop(context.Background()) }) // the test may have released it
	return running
}

// Start prepares and starts bricks, and waits until they have signed in.
func (p *Peer) Start(bricks ...state.Brick) []*process.Brick {
	var all []*process.Brick
	for _, b := range bricks {
		require.NoError(p.t, brickroot.Prepare(b.Path, b.VolumeID))
		all = append(all, p.Launch(b))
	}
	for _, running := range all {
		p.AwaitSignIn(running)
	}
	return all
}

// AwaitSignIn waits until the port map has the brick.
func (p *Peer) AwaitSignIn(b *process.Brick) {
	Eventually(p.t, func(c *assert.CollectT) {
		port, _ := p.BrickPort(context.Background(), b.Path)
		assert.Equal(c, b.Port, port, "process: %v", b.Err())
	})
}

// SelfHeal adopts the self-heal daemon, and stops it when the test ends.
func (p *Peer) SelfHeal() *shd.Keeper {
	s, err := shd.Adopt(p.Runner)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = s.Sync(context.Background(), nil) }) // the test may have released it
	return s
}

// Mount mounts a volume, and returns the directory.
func (p *Peer) Mount(volume string) string {
	dir, err := os.MkdirTemp(p.Dir, "mount")
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	ctx, cancel := context.WithTimeout(p.t.Context(), 30*time.Second)
	defer cancel()
	server, family := p.host, "inet"
	if strings.Contains(server, ":") {
		version, err := command.Run(ctx, "glusterfs", "--version")
		require.NoError(p.t, err)
		// Release 11 takes what follows the last colon for a port.
		family = "inet6"
		if !strings.HasPrefix(string(version), "glusterfs 10.") {
			server = fmt.Sprint(server, ":", p.port)
		}
	}
	_, err = command.Run(ctx, "glusterfs", "--volfile-server", server, "--volfile-server-port", fmt.Sprint(p.port),
		"--xlator-option", "transport.address-family="+family,
		"--volfile-id", "/"+volume, "--log-file", filepath.Join(p.Config.LogDir, volume+".log"), dir)
	require.NoError(p.t, err)
	var fs unix.Statfs_t
	require.NoError(p.t, unix.Statfs(dir, &fs))
	require.EqualValues(p.t, unix.FUSE_SUPER_MAGIC, fs.Type)
	return dir
}

// Eventually requires that a check passes within 30 s.
func Eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 30*time.Second, 20*time.Millisecond)
}

// Payload is the contents of a file of several blocks.
func Payload() []byte { return bytes.Repeat([]byte("bricklayer"), 30_000) }

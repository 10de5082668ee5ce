package process_test

import (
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
	"github.com/bricklayer-storage/bricklayer/glusterfs/heal"
	"github.com/bricklayer-storage/bricklayer/glusterfs/process"
	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/command"
	"github.com/bricklayer-storage/bricklayer/internal/testns"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestMain(m *testing.M) { testns.Main(m) }

// peer is the least that real GlusterFS processes need of a daemon.
type peer struct {
	t      *testing.T
	host   string
	port   int
	dir    string
	config process.Config
	runner *process.Runner
	ports  *brickport.Allocator
	server *rpc.Server
	// stopServing closes the listeners and every connection.
	stopServing func()

	mu       sync.Mutex
	volumes  map[string]volfile.Layout
	signedIn map[string]int
	// refusal, if set, is the answer to every fetch.
	refusal error
}

// newPeer gives each peer a run of ports below those that the kernel assigns.
func newPeer(t *testing.T, host string, firstPort int, runDir string) *peer {
	testns.Require(t, "glusterfsd", "glusterfs", "mount.glusterfs")
	dir := t.TempDir()
	p := &peer{
		t: t, host: host, port: firstPort, dir: dir,
		ports:   brickport.NewAllocator(brickport.Range{Low: firstPort + 1, High: firstPort + 99}),
		volumes: map[string]volfile.Layout{},
		config: process.Config{
			PeerID: uuid.New(), RunDir: filepath.Join(dir, runDir), LogDir: filepath.Join(dir, "log"),
			VolfileSocket: filepath.Join(dir, runDir, "glusterd2.socket"),
		},
	}
	var err error
	p.runner, err = process.NewRunner(p.config)
	require.NoError(t, err)
	p.serve()
	t.Cleanup(func() {
		p.stopServing()
		if t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(p.config.LogDir, "*.log"))
			bricks, _ := filepath.Glob(filepath.Join(p.config.LogDir, "bricks", "*.log"))
			for _, log := range append(logs, bricks...) {
				text, _ := os.ReadFile(log)
				t.Logf("%s:\n%s", log, text[max(0, len(text)-6000):])
			}
		}
	})
	return p
}

// serve starts a server that knows of no brick, as after a daemon's restart.
func (p *peer) serve() {
	p.signedIn = map[string]int{}
	server := rpc.NewServer(p, logrus.New())
	p.server = server
	runDir, err := os.Open(p.config.RunDir)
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
	p.stopServing = func() { cancel(); group.Wait(); _ = runDir.Close() }
}

func (p *peer) address() string { return net.JoinHostPort(p.host, fmt.Sprint(p.port)) }

func (p *peer) Volfile(_ context.Context, id volfile.ID, _ rpc.Caller) (rpc.Volfile, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal != nil {
		return rpc.Volfile{}, p.refusal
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

func (p *peer) VolumeID(_ context.Context, name string) (uuid.UUID, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.volumes[name].Volume.ID, nil
}

func (p *peer) BeforePort(ctx context.Context, path string, _ bool) error {
	_, err := p.BrickPort(ctx, path)
	return err
}

func (p *peer) BrickPort(_ context.Context, path string) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if port := p.signedIn[path]; port != 0 {
		return port, nil
	}
	return 0, rpc.ErrNotFound
}

func (p *peer) SignIn(_ context.Context, path string, port int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.signedIn[path] = port
	return nil
}

func (p *peer) SignOut(ctx context.Context, path string, _ int) error {
	return p.SignIn(ctx, path, 0)
}

// define records a volume of equal subvolumes. The kind "arbiter" is replica 2
// with an arbiter.
func (p *peer) define(name string, kind state.SubvolKind, subvols, width int) volfile.Layout {
	l := volfile.Layout{
		Volume:      state.Volume{ID: uuid.New(), Name: name, Login: state.Login{Username: uuid.NewString(), Password: uuid.NewString()}},
		ClientPorts: map[uuid.UUID]int{p.config.PeerID: p.port},
	}
	for i := range subvols {
		s := state.Subvol{Kind: kind}
		for range width {
			ref := state.BrickRef{ID: uuid.New(), PeerID: p.config.PeerID}
			s.Slots = append(s.Slots, state.Slot{Name: fmt.Sprintf("%s-client-%d", name, len(l.Bricks)), BrickRef: ref})
			l.Bricks = append(l.Bricks, state.Brick{
				BrickRef: ref, VolumeID: l.Volume.ID, VolumeName: name, Host: p.host, Path: filepath.Join(p.dir, ref.ID.String()),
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
	p.record(l)
	return l
}

func (p *peer) record(l volfile.Layout) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.volumes[l.Volume.Name] = l
}

func (p *peer) launch(b state.Brick) *process.Brick {
	port, err := p.ports.Take()
	require.NoError(p.t, err)
	running, err := p.runner.StartBrick(b, false, port)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = running.Stop(context.Background()) }) // the test may have released it
	return running
}

func (p *peer) start(bricks ...state.Brick) []*process.Brick {
	var all []*process.Brick
	for _, b := range bricks {
		require.NoError(p.t, brickroot.Prepare(b.Path, b.VolumeID))
		all = append(all, p.launch(b))
	}
	for _, running := range all {
		p.awaitSignIn(running)
	}
	return all
}

func (p *peer) awaitSignIn(b *process.Brick) {
	eventually(p.t, func(c *assert.CollectT) {
		port, _ := p.BrickPort(context.Background(), b.Path)
		assert.Equal(c, b.Port, port, "process: %v", b.Err())
	})
}

func (p *peer) selfHeal() *process.SelfHeal {
	s, err := p.runner.SelfHeal()
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = s.Sync(context.Background(), nil) }) // the test may have released it
	return s
}

func (p *peer) mount(volume string) string {
	dir, err := os.MkdirTemp(p.dir, "mount")
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	ctx, cancel := context.WithTimeout(p.t.Context(), 30*time.Second)
	defer cancel()
	server, family := p.host, "inet"
	if strings.Contains(server, ":") {
		version, err := command.Run(ctx, "glusterfs", "--version")
		require.NoError(p.t, err)
		// Release 11 takes what follows the last colon for a port.
		if family = "inet6"; !strings.HasPrefix(string(version), "glusterfs 10.") {
			server = fmt.Sprint(server, ":", p.port)
		}
	}
	_, err = command.Run(ctx, "glusterfs", "--volfile-server", server, "--volfile-server-port", fmt.Sprint(p.port),
		"--xlator-option", "transport.address-family="+family,
		"--volfile-id", "/"+volume, "--log-file", filepath.Join(p.config.LogDir, volume+".log"), dir)
	require.NoError(p.t, err)
	var fs unix.Statfs_t
	require.NoError(p.t, unix.Statfs(dir, &fs))
	require.EqualValues(p.t, unix.FUSE_SUPER_MAGIC, fs.Type)
	return dir
}

func backlog(t require.TestingT, l volfile.Layout, brick int) heal.Backlog {
	found, err := heal.Read(context.Background(), heal.Query{
		Path: l.Bricks[brick].Path, Kind: l.Volume.Subvols[0].Kind, Now: time.Now(), Blame: true,
	})
	require.NoError(t, err)
	return found
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 30*time.Second, 20*time.Millisecond)
}

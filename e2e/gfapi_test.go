package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// appender is a libgfapi program, in the Python that GlusterFS's packages depend on. It takes
// its name and a volfile server. It appends numbered lines to a file of its name in volume
// "data", shows its count in /run/NAME, and ends at SIGTERM or at the first error.
const appender = `
import ctypes, os, signal, sys
name, server = (arg.encode() for arg in sys.argv[1:])
with open("/proc/self/comm", "wb") as comm:
    comm.write(name)
api = ctypes.CDLL("libgfapi.so.0", use_errno=True)
api.glfs_new.restype = api.glfs_creat.restype = ctypes.c_void_p
def check(ok):
    if not ok:
        print(os.strerror(ctypes.get_errno()), file=sys.stderr, flush=True)
        os._exit(1)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
fs = ctypes.c_void_p(api.glfs_new(b"data"))
check(api.glfs_set_volfile_server(fs, b"tcp", server, 24007) == 0 and api.glfs_init(fs) == 0)
fd = ctypes.c_void_p(api.glfs_creat(fs, name, os.O_WRONLY | os.O_SYNC, 0o644))
check(fd.value)
count = 0
while not signal.sigtimedwait([signal.SIGTERM], 0.2):
    line = b"%d\n" % (count + 1)
    check(api.glfs_write(fd, line, ctypes.c_size_t(len(line)), 0) == len(line))
    count += 1
    with open(b"/run/" + name, "w") as progress:
        print("wrote", count, file=progress)
print(count, end="", flush=True)
os._exit(0)
`

func TestALibgfapiProgramThatNamesThePoolOutlivesItsPeerAndOneThatNamesThePeerIsNamed(t *testing.T) {
	p := sparePool(t, 4, "0")
	p.Client.Run("sh", "-c", `cat /etc/hosts >/run/hosts && for address; do echo "$address pool"; done >>/run/hosts && ln -sf /run/hosts /etc/hosts`,
		"sh", p.Peers[0].Host.Address().String(), p.Peers[1].Host.Address().String(), p.Peers[2].Host.Address().String(), p.Peers[3].Host.Address().String())
	p.Client.WriteFile("/etc/host.conf", "multi on\n")
	// The resolver decides which address a program tries first.
	first := strings.Fields(p.Client.Run("getent", "ahostsv4", "pool"))[0]
	victim := p.Peers[slices.IndexFunc(p.Peers, func(peer *pool.Peer) bool { return peer.Host.Address().String() == first })]
	others := allBut(p.Peers, victim)
	a, spare := others[0], others[2]
	old := victim.BrickIn(a.CreateStarted(placedOn(pool.Replica3("data"), a, others[1], victim)))

	start := func(name, server string) host.Process {
		program := p.Client.Background("python3", "-c", appender, name, server)
		awaitOutput(t, p.Client, "wrote", `cat "/run/$1"`, name)
		require.Contains(t, p.Client.Run("ss", "-Htnp", "dst", victim.Address(pool.ClientPort)), fmt.Sprintf("pid=%d,", program.PID()))
		return program
	}
	stop := func(program host.Process) (lines string) {
		require.NoError(t, program.Signal(syscall.SIGTERM))
		result, err := program.Wait(t.Context())
		require.NoError(t, err)
		require.Zero(t, result.ExitCode, result.Stderr)
		return p.Client.Run("seq", result.Stdout)
	}
	roaming, pinned := start("roaming", "pool"), start("pinned", victim.Name())

	victim.PowerOff()
	p.AwaitLiveness()
	replaceBrick(t, a, old)
	// The list is whole: the other program has moved on by itself.
	held := awaitHeld(t, a, "data", api.ReasonClientsOutdated, fmt.Sprintf(": process %d (pinned) on client. ", pinned.PID()))
	require.Contains(t, fmt.Sprint(held.Health.Reasons), "restart it, and give it one host name with every peer's address")

	want := map[string]string{"pinned": stop(pinned)}
	brick := spare.BrickIn(p.AwaitHealth("data", api.HealthHealthy))
	size := spare.Run("stat", "-c%s", brick.Path+"/roaming")
	pool.Eventually(t, "the program writes to the new brick", func(context.Context) error {
		if spare.Run("stat", "-c%s", brick.Path+"/roaming") == size {
			return fmt.Errorf("its file there has %s bytes still", size)
		}
		return nil
	})
	want["roaming"] = stop(roaming)
	for name, lines := range want {
		require.Equal(t, lines, spare.Run("cat", brick.Path+"/"+name))
	}
}

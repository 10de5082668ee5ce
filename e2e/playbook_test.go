package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const (
	playbookPath = "../docs/recovery.md"
	// backupFile outlives the loss of a state directory.
	backupFile = host.DiskDir + "/pool-backup.zip"
	storeDir   = host.StateDir + "/etcd"
)

// playbookCommands returns the lines of the sh blocks under a heading, up to
// the next heading of any level.
func playbookCommands(t *testing.T, heading string) []string {
	t.Helper()
	page, err := os.ReadFile(playbookPath)
	require.NoError(t, err)
	var commands []string
	var section, language string
	for line := range strings.SplitSeq(string(page), "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			language = strings.TrimPrefix(line, "```")
		case language == "" && strings.HasPrefix(line, "#"):
			section = strings.TrimLeft(line, "# ")
		case language == "sh" && section == heading:
			commands = append(commands, line)
		}
	}
	require.NotEmpty(t, commands, "%s has no commands under %q", playbookPath, heading)
	return commands
}

// followPlaybook runs a section's commands on a peer and returns their output.
// The hosts have no service manager, so the scenario plays that part.
func followPlaybook(t *testing.T, peer *pool.Peer, heading string, variables ...string) string {
	t.Helper()
	env := append([]string{"env", "GD2_ENDPOINTS=" + peer.Address(pool.ClientPort), "BACKUP=" + backupFile}, variables...)
	var output strings.Builder
	for _, command := range playbookCommands(t, heading) {
		_, running := peer.Host.DaemonPID()
		switch command {
		case "systemctl stop glusterd2":
			if running {
				peer.StopDaemon()
			}
		case "systemctl restart glusterd2":
			peer.StopDaemon()
			peer.StartDaemon()
		case "systemctl start glusterd2":
			peer.StartDaemon()
		default:
			output.WriteString(peer.Run(append(env, "sh", "-euc", command)...) + "\n")
		}
	}
	return output.String()
}

// requireRecoverFails runs glusterd2 recover, and requires that it fails with
// each of the words and leaves the state directory as it was.
func requireRecoverFails(t *testing.T, peer *pool.Peer, args []string, words ...string) {
	t.Helper()
	files := func() string {
		return peer.Run("find", host.StateDir, "-type", "f", "-printf", `%p %s %T@\n`)
	}
	before := files()
	result, err := peer.Try(t.Context(), append([]string{"glusterd2", "recover"}, args...)...)
	require.Error(t, err, result.Stdout)
	require.Equal(t, 1, result.ExitCode, err)
	for _, word := range words {
		require.Contains(t, result.Stdout+result.Stderr, word)
	}
	require.Equal(t, before, files())
}

// setAside lists the store directories that a peer has set aside for a reason.
func setAside(t *testing.T, peer *pool.Peer, why string) []string {
	t.Helper()
	found, err := filepath.Glob(peer.Outside(storeDir) + "." + why + "-*")
	require.NoError(t, err)
	return found
}

// putNote changes the store, and nothing else: it sets a peer's metadata.
func putNote(ctx context.Context, via *pool.Peer, note string) error {
	_, err := via.API.EditPeer(ctx, via.ID, api.PeerEditRequest{Metadata: map[string]string{"note": note}})
	return err
}

// awaitNote waits for an answer of via that is not stale, and requires that
// it has the note that owner put.
func awaitNote(t *testing.T, via, owner *pool.Peer, note string) {
	t.Helper()
	var peer api.Peer
	pool.Eventually(t, via.Name()+" has quorum", func(ctx context.Context) (err error) {
		var stale error
		peer, err = via.API.Peer(client.OnStale(ctx, func() { stale = errors.New("its answer is stale") }), owner.ID)
		return errors.Join(err, stale)
	})
	require.Equal(t, note, peer.Metadata["note"], "as %s has it", via.Name())
}

// awaitStoreCondition waits until a peer reports a condition with a status.
func awaitStoreCondition(t *testing.T, via *pool.Peer, kind api.ConditionType, want api.ConditionStatus) (found api.Condition) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("%s is %s on %s", kind, want, via.Name()), func(ctx context.Context) error {
		status, err := via.API.ClusterStatus(ctx)
		for _, found = range status.Conditions {
			if found.Type == kind && found.Status == want {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("the conditions are %+v", status.Conditions))
	})
	return found
}

// awaitLogged waits until a peer's daemons have printed a text count times.
func awaitLogged(t *testing.T, peer *pool.Peer, text string, count int) {
	t.Helper()
	pool.Eventually(t, fmt.Sprintf("%s logs %q", peer.Name(), text), func(context.Context) error {
		if got := strings.Count(peer.Console(), text); got < count {
			return fmt.Errorf("it has done so %d times of %d", got, count)
		}
		return nil
	})
}

// writeThrough puts files on all three bricks of a volume.
func writeThrough(p *pool.Pool, via *pool.Peer, volume string, seed uint64) pool.Files {
	m := p.Client.Mount(via, volume)
	defer m.Unmount()
	m.AwaitBricks(3)
	return m.Write(seed, 5)
}

// requireThrough requires that a new mount by way of a peer reads the files.
func requireThrough(p *pool.Pool, via *pool.Peer, volume string, files pool.Files) {
	m := p.Client.Mount(via, volume)
	defer m.Unmount()
	m.RequireFiles(files)
}

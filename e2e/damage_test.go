package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const (
	storeDatabase = storeDir + "/member/snap/db"
	identityFile  = host.StateDir + "/identity.json"
)

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(content), 0o600))
}

// garbleFrom overwrites a file from an offset on, up to a length.
func garbleFrom(offset, length int) func([]byte) []byte {
	return func(content []byte) []byte {
		copy(content[offset:], bytes.Repeat([]byte{0xa5}, min(length, len(content))))
		return content
	}
}

// rollBack lets a stopped peer run and take a change, and then puts some of its
// files back as they were.
func rollBack(t *testing.T, p *pool.Pool, peer *pool.Peer, files ...string) {
	t.Helper()
	for _, file := range files {
		peer.Run("cp", "-a", "--sparse=always", file, file+".older")
	}
	peer.StartDaemon()
	p.AwaitVoters(len(p.Peers))
	require.NoError(t, putNote(t.Context(), peer, rand.Text()))
	peer.StopDaemon()
	for _, file := range files {
		peer.Run("rm", "-r", file)
		peer.Run("mv", file+".older", file)
	}
}

func TestAVoterWithDamagedDataSetsItAsideAndJoinsAgain(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3})
	a, c := p.Peers[0], p.Peers[2]
	const note, joining = "an-honest-value", "joining the store as a learner"
	require.NoError(t, putNote(t.Context(), a, note))
	// The other two are enough to commit it.
	awaitNote(t, c, a, note)
	database, pages := c.Outside(storeDatabase), 2*os.Getpagesize()

	kept := 0
	for _, damage := range []struct {
		name string
		do   func()
		// restarts counts the times that the daemon may execute itself again.
		restarts int
		gone     bool
	}{
		{name: "changed value", do: func() {
			rewrite(t, database, func(db []byte) []byte {
				require.Contains(t, string(db), note)
				return bytes.ReplaceAll(db, []byte(note), []byte(strings.ToUpper(note)))
			})
		}},
		{name: "deleted", gone: true, do: func() { c.Run("rm", "-r", storeDir) }},
		{name: "garbage in the header", do: func() { rewrite(t, database, garbleFrom(0, pages)) }},
		{name: "garbage in the pages", do: func() { rewrite(t, database, garbleFrom(pages, pool.GiB)) }},
		{name: "truncated", do: func() { require.NoError(t, os.Truncate(database, int64(pages))) }},
		{name: "garbage in the log", do: func() {
			logs, err := filepath.Glob(c.Outside(storeDir) + "/member/wal/*.wal")
			require.NoError(t, err)
			file, err := os.OpenFile(logs[0], os.O_WRONLY, 0)
			require.NoError(t, err)
			_, err = file.WriteAt([]byte("garbage in the log"), 100)
			require.NoError(t, errors.Join(err, file.Close()))
		}},
		{name: "rolled back", do: func() { rollBack(t, p, c, storeDir) }},
		// Only the leader knows better now, and etcd crashes when it says so.
		{name: "rolled back with all its notes", restarts: 1, do: func() { rollBack(t, p, c, storeDir, storeDir+".progress") }},
	} {
		t.Log(damage.name)
		c.StopDaemon()
		damage.do()
		before := c.Console()
		c.StartDaemon()
		pid, _ := c.Host.DaemonPID()
		awaitNote(t, c, a, note)
		awaitLogged(t, c, joining, strings.Count(before, joining)+1)
		p.AwaitVoters(3)
		for _, peer := range p.Peers {
			awaitNote(t, peer, a, note)
		}

		now, running := c.Host.DaemonPID()
		require.True(t, running && now == pid, damage.name)
		require.Equal(t, 1+damage.restarts, strings.Count(strings.TrimPrefix(c.Console(), before), "glusterd2 is starting"), damage.name)
		if !damage.gone {
			kept++
		}
		require.Len(t, setAside(t, c, "damaged"), kept, damage.name)
	}

	// The fresh copy is as good as any: the pool lives on it.
	a.KillDaemon()
	p.AwaitLiveness()
	require.NoError(t, putNote(t.Context(), c, "without a"))
}

func TestASoleVoterWithDamagedDataSaysHowToRecover(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1})
	a := p.Peers[0]
	require.NoError(t, putNote(t.Context(), a, "backed up"))
	a.CLI("cluster", "backup")
	a.StopDaemon()
	rewrite(t, a.Outside(storeDatabase), garbleFrom(0, pool.GiB))

	a.StartDaemon()
	awaitLogged(t, a, "the only voter cannot start", 1)
	require.Equal(t, http.StatusServiceUnavailable, client.StatusOf(putNote(t.Context(), a, "refused")))
	awaitStoreCondition(t, a, api.ConditionReady, api.ConditionFalse)
	advice := regexp.MustCompile("`(glusterd2 recover --from-backup (/[^`]+))`").FindStringSubmatch(a.Console())
	require.NotNil(t, advice)

	a.StopDaemon()
	requireRecoverFails(t, a, []string{"--yes"}, "damaged", "--from-backup "+advice[2])
	a.Run(append(strings.Fields(advice[1]), "--yes")...)
	a.StartDaemon()
	awaitNote(t, a, a, "backed up")
	require.Len(t, setAside(t, a, "superseded"), 1)

	// An older copy is sound, but only the operator may decide to go back to it.
	a.StopDaemon()
	rollBack(t, p, a, storeDir)
	a.StartDaemon()
	awaitLogged(t, a, "put back to an older copy", 1)
	require.Contains(t, followPlaybook(t, a, "Recover from a survivor"), "an older one that was put back")
	awaitNote(t, a, a, "backed up")
}

func TestAVoterWithDamagedDataMayBeRecoveredBesideASoundOne(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3})
	a, b, c := p.Peers[0], p.Peers[1], p.Peers[2]
	require.NoError(t, putNote(t.Context(), a, "kept"))
	awaitNote(t, b, a, "kept")
	followPlaybook(t, a, "Backups")
	c.PowerOff()
	a.StopDaemon()
	awaitStoreCondition(t, b, api.ConditionReady, api.ConditionFalse)
	requireRecoverFails(t, a, []string{"--from-backup", backupFile, "--yes"}, "still has quorum once this daemon runs")

	a.Run("rm", "-r", storeDir)
	requireRecoverFails(t, a, []string{"--yes"}, "holds no copy", "recover on a peer that was a voter")
	requireRecoverFails(t, a, []string{"--from-backup", backupFile}, "Peer b holds a copy that may be newer")
	a.StartDaemon()
	followPlaybook(t, b, "Recover from a survivor")
	awaitNote(t, a, a, "kept")
	c.PowerOn()
	p.AwaitVoters(3)
}

func TestARestoredIdentityKeepsItsCopyOfTheStore(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1})
	a := p.Peers[0]
	followPlaybook(t, a, "Backups")
	require.NoError(t, putNote(t.Context(), a, "newer than the backup"))

	for _, damage := range [][]string{{"truncate", "--size=40"}, {"rm"}} {
		a.StopDaemon()
		a.Run(append(damage, identityFile)...)
		result, err := a.Try(t.Context(), "glusterd2")
		require.Error(t, err)
		require.Contains(t, result.Stderr, "glusterd2 recover --from-backup FILE --rejoin")

		followPlaybook(t, a, "A damaged identity file")
		awaitNote(t, a, a, "newer than the backup")
	}
}

package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const backupDir = host.StateDir + "/backups"

func TestEveryVoterKeepsItsNewestBackupsAndTheStatusSaysSo(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 3, Flags: []string{"--backup-interval=1s", "--backup-keep=2"}})
	for _, peer := range p.Peers {
		seen := map[string]bool{}
		pool.Eventually(t, peer.Name()+" has pruned a backup", func(ctx context.Context) error {
			backups, err := peer.API.Backups(ctx)
			require.NoError(t, err)
			for _, b := range backups {
				require.Equal(t, peer.ID, b.PeerID)
				seen[b.Name] = true
			}
			if len(seen) < 3 {
				return fmt.Errorf("it has made %d", len(seen))
			}
			if files := peer.Run("ls", backupDir); len(backups) != 2 || files != backups[0].Name+"\n"+backups[1].Name {
				return fmt.Errorf("it keeps %q", files)
			}
			return nil
		})
	}
	a := p.Peers[0]
	require.Equal(t, "BackupSucceeded", awaitStoreCondition(t, a, api.ConditionBackupReady, api.ConditionTrue).Reason)

	for _, peer := range p.Peers {
		peer.Run("mount", "--bind", "-o", "ro", backupDir, backupDir)
	}
	pool.Eventually(t, "the status gives the cause", func(context.Context) error {
		if c := awaitStoreCondition(t, a, api.ConditionBackupReady, api.ConditionFalse); !strings.Contains(c.Message, "read-only") {
			return fmt.Errorf("it is %+v", c)
		}
		return nil
	})
	kept, err := a.API.Backups(t.Context())
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(kept), 2, "a failed backup prunes nothing")
	p.Peers[1].Run("umount", "--lazy", backupDir)
	awaitStoreCondition(t, a, api.ConditionBackupReady, api.ConditionTrue)
}

// repack returns a backup with one text in one of its entries replaced.
func repack(t *testing.T, backup []byte, name, from, to string) []byte {
	t.Helper()
	in, err := zip.NewReader(bytes.NewReader(backup), int64(len(backup)))
	require.NoError(t, err)
	var packed bytes.Buffer
	out := zip.NewWriter(&packed)
	for _, file := range in.File {
		content, err := fs.ReadFile(in, file.Name)
		require.NoError(t, err)
		if file.Name == name {
			require.Contains(t, string(content), from)
			content = bytes.Replace(content, []byte(from), []byte(to), 1)
		}
		entry, err := out.Create(file.Name)
		require.NoError(t, err)
		_, err = entry.Write(content)
		require.NoError(t, err)
	}
	require.NoError(t, out.Close())
	return packed.Bytes()
}

func TestABackupThatCannotBeTrustedIsRefusedAndChangesNothing(t *testing.T) {
	p := newPool(t, pool.Spec{Peers: 1})
	a := p.Peers[0]
	require.NoError(t, putNote(t.Context(), a, "an-honest-value"))
	followPlaybook(t, a, "Backups")
	require.Equal(t, "600", a.Run("stat", "-c", "%a", backupFile))
	good, err := os.ReadFile(a.Outside(backupFile))
	require.NoError(t, err)
	_, err = a.API.DownloadBackup(t.Context(), "backup-none.zip", io.Discard)
	require.Equal(t, http.StatusNotFound, client.StatusOf(err), err)

	args := []string{"--from-backup", backupFile, "--yes"}
	result, err := a.Try(t.Context(), append([]string{"glusterd2", "recover"}, args...)...)
	require.Error(t, err)
	require.Contains(t, result.Stderr, "stop that daemon first")

	a.StopDaemon()
	for _, bad := range []struct {
		content []byte
		want    string
	}{
		{nil, "not a whole backup"},
		{good[:len(good)/2], "not a whole backup"},
		{repack(t, good, "store.db", "an-honest-value", "AN-HONEST-VALUE"), "does not match its hash"},
		{repack(t, good, "manifest.json", `"format":`, `"format":99`), "use a newer glusterd2"},
	} {
		require.NoError(t, os.WriteFile(a.Outside(backupFile), bad.content, 0o600))
		requireRecoverFails(t, a, args, backupFile, bad.want)
	}
	a.StartDaemon()
	awaitNote(t, a, a, "an-honest-value")
}

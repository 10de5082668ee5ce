package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// databaseMountOptions reads the options of the manual's mount for a database.
func databaseMountOptions(t *testing.T) string {
	manual, err := os.ReadFile("../docs/clients.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(manual), "## Databases\n")
	_, command, found := strings.Cut(section, "mount -t glusterfs -o ")
	require.True(t, found, "the manual gives no mount for a database")
	return strings.Fields(command)[0]
}

func TestTwoClientsOfOneSQLiteFileLoseNoCommit(t *testing.T) {
	const commits = 20
	options := databaseMountOptions(t)
	p, a, b, _ := threePeers(t)
	clients := []*pool.Node{p.Client, b.Node}
	for _, req := range []api.VolumeCreateRequest{
		pool.Replica3("replicated"), {Name: "dispersed", Size: pool.VolumeSize, Disperse: 3, DisperseRedundancy: 1},
	} {
		req.Options = map[string]string{"profile.db": "on"}
		a.CreateStarted(req)
		dir := "/mnt/" + req.Name
		for _, n := range clients {
			n.Run("mkdir", dir)
			n.Run("mount", "-t", "glusterfs", "-o", options, "a:/"+req.Name, dir)
		}
		p.Client.Run("sqlite3", dir+"/db", "CREATE TABLE count(n); INSERT INTO count VALUES(0); CREATE TABLE log(filler)")
		// Each commit also makes the file longer. The pause lets the other client have a turn.
		const commit = "BEGIN IMMEDIATE; UPDATE count SET n = n + 1; INSERT INTO log VALUES(randomblob(5000)); COMMIT;\n.system sleep 0.05\n"
		var sessions []host.Process
		for _, n := range clients {
			script := strings.NewReader(".timeout 100000\n" + strings.Repeat(commit, commits))
			session, err := n.Host.Start(host.Command{Args: []string{"sqlite3", "-bail", dir + "/db"}, Stdin: script})
			require.NoError(t, err)
			sessions = append(sessions, session)
		}
		for _, session := range sessions {
			result, err := session.Wait(t.Context())
			require.NoError(t, err)
			require.Zero(t, result.ExitCode, "%s: %s", req.Name, result.Stderr)
		}
		for _, n := range clients {
			found := n.Run("sqlite3", dir+"/db", "SELECT n FROM count; SELECT count(*) FROM log; PRAGMA integrity_check")
			require.Equal(t, fmt.Sprintf("%d\n%[1]d\nok", 2*commits), found, req.Name)
			n.Run("umount", dir)
		}
	}
}

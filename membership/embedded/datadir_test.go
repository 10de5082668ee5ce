package embedded

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/verify"
	"go.uber.org/zap"

	"github.com/bricklayer-storage/bricklayer/store"
)

// writeCommand makes the test program a member that writes until it is killed.
const writeCommand = "write"

func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == CheckCommand:
		err = Dir(os.Args[2]).Check()
	case len(os.Args) == 4 && os.Args[1] == writeCommand:
		err = writeAndWait(Dir(os.Args[2]), os.Args[3])
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func quiet() logrus.FieldLogger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

func startAlone(dir Dir) (*Server, error) {
	runDir := filepath.Dir(string(dir))
	if err := writeStrangersCertificates(runDir); err != nil {
		return nil, err
	}
	server, err := Start(Config{
		Name: "one", DataDir: string(dir), RunDir: runDir, PeerAddress: "localhost:1", ClientAddress: "localhost:1", Log: quiet(),
	})
	if err == nil {
		<-server.Serving()
	}
	return server, err
}

func put(server *Server, value string) error {
	_, err := server.etcd.Server.Put(context.Background(), &pb.PutRequest{Key: []byte("key"), Value: []byte(value)})
	return err
}

// writeAndWait prints each number that it has stored. It waits for the end of
// its input, so it does not outlive the test.
func writeAndWait(dir Dir, count string) error {
	last, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	server, err := startAlone(dir)
	for i := 1; err == nil && i <= last; i++ {
		if err = put(server, strconv.Itoa(i)); err == nil {
			err = dir.NoteProgress(server.ID(), server.Applied())
			fmt.Println(i)
		}
	}
	if err == nil {
		_, err = io.ReadAll(os.Stdin)
	}
	return err
}

// killAfter has a member make writes, and kills it some time after one of them.
func killAfter(t *testing.T, dir Dir, writes, seen int, delay time.Duration) {
	child := exec.CommandContext(t.Context(), "/proc/self/exe", writeCommand, string(dir), strconv.Itoa(writes))
	child.Stderr = os.Stderr
	_, err := child.StdinPipe()
	require.NoError(t, err)
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	lines := bufio.NewScanner(out)
	for range seen {
		require.True(t, lines.Scan())
	}
	time.Sleep(delay)
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
}

func TestTheCheckPassesWheneverAMemberWasKilled(t *testing.T) {
	t.Parallel()
	dir, random := DirIn(t.TempDir()), rand.New(rand.NewPCG(1, 2))
	for range 8 {
		killAfter(t, dir, 1_000_000, 1, time.Duration(random.IntN(250))*time.Millisecond)
		require.NoError(t, dir.CheckInChild(t.Context()))
		log, err := dir.ReadLog()
		require.NoError(t, err)
		require.NoError(t, dir.CheckProgress(log))
	}
}

func TestEtcdsOwnVerifierRefusesTheSoundDataOfAnIdleMemberThatWasKilled(t *testing.T) {
	t.Parallel()
	dir := DirIn(t.TempDir())
	// etcd has no word for when it flushes its database, ten times a second.
	for delay := 200 * time.Millisecond; ; delay *= 2 {
		killAfter(t, dir, 3, 3, delay)
		require.NoError(t, dir.CheckInChild(t.Context()))
		if err := verify.Verify(verify.Config{DataDir: string(dir)}); err != nil || delay > 20*time.Second {
			require.ErrorContains(t, err, "must be <= WAL.HardState.commit")
			return
		}
	}
}

func TestAnExportHoldsTheLastAcknowledgedChange(t *testing.T) {
	t.Parallel()
	dir := DirIn(t.TempDir())
	killAfter(t, dir, 20, 20, 0)
	log, err := dir.ReadLog()
	require.NoError(t, err)
	start, err := dir.logStart()
	require.NoError(t, err)
	hard, err := wal.Verify(zap.NewNop(), datadir.ToWALDir(string(dir)), start)
	require.NoError(t, err)
	require.Less(t, hard.GetCommit(), log.Last, "the log does not know that its last entry was committed")

	scratch := t.TempDir()
	file := filepath.Join(scratch, "store.db")
	require.NoError(t, dir.Export(t.Context(), scratch, file, quiet()))
	after, err := dir.ReadLog()
	require.NoError(t, err)
	require.Equal(t, log, after)

	restored, epoch := DirIn(t.TempDir()), store.Epoch{Pool: uuid.New(), Generation: 2}
	require.NoError(t, restored.Restore(file, "one", "localhost:1", epoch, false))
	require.Equal(t, epoch, restored.Epoch())
	require.NoError(t, restored.CheckInChild(t.Context()))
	server, err := startAlone(restored)
	require.NoError(t, err)
	defer func() { require.NoError(t, server.Stop()) }()
	found, err := server.etcd.Server.Range(t.Context(), &pb.RangeRequest{Key: []byte("key")})
	require.NoError(t, err)
	require.Equal(t, "20", string(found.Kvs[0].Value))
	require.Greater(t, server.Revision(), int64(revisionBump))
	require.NotEqual(t, log.MemberID, server.ID())
}

func TestTheCheckFindsDamage(t *testing.T) {
	t.Parallel()
	dir := DirIn(t.TempDir())
	server, err := startAlone(dir)
	require.NoError(t, err)
	for range 20 {
		require.NoError(t, put(server, strings.Repeat("x", 1000)))
	}
	require.NoError(t, server.Stop())
	log, err := dir.ReadLog()
	require.NoError(t, err)
	require.Equal(t, server.ID(), log.MemberID)

	database, page := datadir.ToBackendFileName(string(dir)), os.Getpagesize()
	logs, err := filepath.Glob(datadir.ToWALDir(string(dir)) + "/*.wal")
	require.NoError(t, err)
	garble := func(offset, length int) func([]byte) []byte {
		return func(content []byte) []byte {
			copy(content[offset:], bytes.Repeat([]byte{0xa5}, length))
			return content
		}
	}
	cut := func(length int) func([]byte) []byte { return func(content []byte) []byte { return content[:length] } }
	for name, c := range map[string]struct {
		file   string
		damage func([]byte) []byte
	}{
		"garbage in the header": {database, garble(0, 2*page)},
		"garbage in the pages":  {database, garble(2*page, 1<<20)},
		"a truncated database":  {database, cut(2 * page)},
		"an empty database":     {database, cut(0)},
		"garbage in the log":    {logs[0], garble(5000, 16)},
		"an empty log":          {logs[0], cut(0)},
	} {
		require.NoError(t, dir.CheckInChild(t.Context()), "before %s", name)
		good, err := os.ReadFile(c.file)
		require.NoError(t, err)
		good = good[:min(len(good), 1<<20)]
		require.NoError(t, os.WriteFile(c.file, c.damage(bytes.Clone(good)), 0o600))
		err = dir.CheckInChild(t.Context())
		require.ErrorIs(t, err, ErrDamaged, name)
		require.Equal(t, c.file == database, CheckDatabase(database) != nil, name)
		require.NotRegexp(t, "panic: |fatal error: |goroutine", err.Error(), name)
		require.NoError(t, os.WriteFile(c.file, good, 0o600))
	}

	require.NoError(t, os.Remove(database))
	require.NoError(t, dir.CheckInChild(t.Context()), "etcd builds the database again from a whole log")
	require.NoError(t, os.Remove(logs[0]))
	require.ErrorIs(t, dir.CheckInChild(t.Context()), ErrDamaged)
}

func TestOnlyALogShorterThanItsOwnMembersProgressWasRolledBack(t *testing.T) {
	dir := DirIn(t.TempDir())
	require.NoError(t, dir.CheckProgress(Log{MemberID: 1, Last: 9}))
	require.NoError(t, dir.NoteProgress(1, 10))
	require.ErrorIs(t, dir.CheckProgress(Log{MemberID: 1, Last: 9}), ErrDamaged)
	require.NoError(t, dir.CheckProgress(Log{MemberID: 1, Last: 10}))
	require.NoError(t, dir.CheckProgress(Log{MemberID: 2, Last: 9}))
	require.NoError(t, os.Truncate(dir.progressFile(), 5))
	require.NoError(t, dir.CheckProgress(Log{MemberID: 1, Last: 9}))
}

func TestDefragmentingWaitsForTheCompaction(t *testing.T) {
	t.Parallel()
	server, err := startAlone(DirIn(t.TempDir()))
	require.NoError(t, err)
	defer func() { require.NoError(t, server.Stop()) }()
	// etcd compacts a thousand revisions at a time, with pauses.
	var many pb.TxnRequest
	for i := range 1000 {
		request := &pb.PutRequest{Key: []byte(strconv.Itoa(i)), Value: make([]byte, 100)}
		many.Success = append(many.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: request}})
	}
	for range 20 {
		_, err := server.etcd.Server.Txn(t.Context(), &many)
		require.NoError(t, err)
	}
	_, err = server.etcd.Server.Compact(t.Context(), &pb.CompactionRequest{Revision: server.Revision()})
	require.NoError(t, err)
	require.NoError(t, server.Defragment(t.Context()))
	require.Less(t, server.Status().Size, int64(400<<10))
}

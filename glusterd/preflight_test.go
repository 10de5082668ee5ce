package glusterd

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
)

func TestASuccessorMustBeThisPeerOnPortsThatItCanHave(t *testing.T) {
	dir := t.TempDir()
	id, err := identity.Open(dir, false)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	own, err := address.Parse(listener.Addr().String(), 0)
	require.NoError(t, err)
	cfg := config.Config{StateDir: dir, LogDir: dir, PidFile: dir + "/pid", Client: own, Peer: own, EtcdClient: own, EtcdPeer: own}
	var same strings.Builder
	require.NoError(t, preflight(t.Context(), cfg, &same))
	require.Contains(t, same.String(), fmt.Sprint(own.Port))

	for answer, want := range map[string]string{
		same.String(): "",
		"":            "does not answer --check",
		fmt.Sprintf(`{"version":"v2","peer-id":%q}`, uuid.Nil):                           "another peer",
		fmt.Sprintf(`{"version":"v2","peer-id":%q,"ports-in-use":[1]}`, id.Get().PeerID): "port 1 is in use",
	} {
		program := filepath.Join(t.TempDir(), "glusterd2")
		require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\necho '"+answer+"'\n"), 0o700))
		if err := checkSuccessor(t.Context(), cfg, program, nil); want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}

	cfg.PidFile = dir + "/absent/pid"
	require.ErrorContains(t, preflight(t.Context(), cfg, io.Discard), "setting pidfile")
}

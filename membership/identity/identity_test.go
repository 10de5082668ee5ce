package identity

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func TestAnIdentityLastsAndIsNeverMadeAnewOverAnOldOne(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	first, err := Open(dir, false, "etcd")
	require.NoError(t, err)
	require.NoError(t, first.Update(func(id *Identity) { id.MemberID = 7 }))
	again, err := Open(dir, false, "etcd")
	require.NoError(t, err)
	require.Equal(t, first.Get(), again.Get())
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	_, err = Open(dir, true)
	require.ErrorContains(t, err, "noembed")
	for text, want := range map[string]string{"": "damaged", "{}": "damaged", `{"format":999}`: "newer glusterd2"} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err = Open(dir, false)
		require.ErrorContains(t, err, want)
	}
	require.NoError(t, os.Rename(path, filepath.Join(dir, "etcd")))
	_, err = Open(dir, false, "etcd")
	require.ErrorContains(t, err, "put it back")
	require.NoFileExists(t, path)
}

func TestAMoveCannotBeUndoneByLateWork(t *testing.T) {
	dir := t.TempDir()
	f, err := Open(dir, false)
	require.NoError(t, err)
	require.NoError(t, f.Replace(func(id *Identity) { id.Generation = 5 }))
	require.ErrorIs(t, f.Update(func(id *Identity) { id.MemberID = 7 }), ErrReplaced)
	stored, err := Read(dir)
	require.NoError(t, err)
	require.Equal(t, []uint64{5, 0}, []uint64{stored.Generation, stored.MemberID})
}

func TestASecretIsMadeOnceAndIsNeverEmpty(t *testing.T) {
	dir := t.TempDir()
	made, err := Secret(dir)
	require.NoError(t, err)
	require.Len(t, made, 64)
	read, err := Secret(dir)
	require.NoError(t, err)
	require.Equal(t, made, read)
	require.NoError(t, WriteSecret(dir, []byte("\n")))
	_, err = Secret(dir)
	require.ErrorContains(t, err, "empty")
}

func TestACertificateNamesItsPeerToItsPoolAndIsRenewedHalfway(t *testing.T) {
	start := time.Now()
	now := start
	lone := func() (Identity, *Certs) {
		id, err := Lone(uuid.New(), false)
		require.NoError(t, err)
		certs, err := NewCerts(id, time.Hour, func() time.Time { return now })
		require.NoError(t, err)
		return id, certs
	}
	id, certs := lone()
	_, strangers := lone()
	shownAfter := func(d time.Duration) tls.ConnectionState {
		now = start.Add(d)
		cert, _, err := certs.current()
		require.NoError(t, err)
		return tls.ConnectionState{PeerCertificates: []*x509.Certificate{cert.Leaf}}
	}

	first := shownAfter(0)
	holder, err := certs.Holder(first)
	require.NoError(t, err)
	require.Equal(t, Holder{PeerID: id.PeerID, Admission: id.Admission}, holder)
	_, err = strangers.Holder(first)
	require.ErrorIs(t, err, ErrStranger)
	_, err = certs.Holder(tls.ConnectionState{})
	require.ErrorIs(t, err, ErrStranger)

	require.Equal(t, first, shownAfter(29*time.Minute))
	require.NotEqual(t, first, shownAfter(31*time.Minute))
	// The clock jumps far ahead, and then far back.
	for _, jump := range []time.Duration{1000 * time.Hour, -1000 * time.Hour} {
		_, err = certs.Holder(shownAfter(jump))
		require.NoError(t, err)
		_, err = certs.Holder(first)
		require.ErrorIs(t, err, ErrStranger)
	}
}

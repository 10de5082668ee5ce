package identity

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSecretFileIsReplacedOnlyByAnotherSecret(t *testing.T) {
	dir := t.TempDir()
	write := func(secret string) os.FileInfo {
		require.NoError(t, WriteSecret(dir, []byte(secret)))
		info, err := os.Stat(filepath.Join(dir, SecretName))
		require.NoError(t, err)
		return info
	}
	first := write("one")
	require.True(t, os.SameFile(first, write("one")))
	require.False(t, os.SameFile(first, write("two")))
}

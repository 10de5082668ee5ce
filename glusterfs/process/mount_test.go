package process

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABareMountPointIsNotTakenForAVolume(t *testing.T) {
	_, err := openMount(t.TempDir())
	require.EqualError(t, err, "the mount is gone")
}

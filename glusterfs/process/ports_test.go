package process

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAVacantPortIsTakenWhileAChildStillHasItsListener(t *testing.T) {
	const port = 22990
	p := NewPorts(PortRange{Low: port, High: port})
	p.Attend(filepath.Join(t.TempDir(), "ports"), func(err error) { assert.NoError(t, err) })
	defer p.Close()
	p.Hold(port)
	p.Free(port)
	inherited, err := p.vacant[port].File()
	require.NoError(t, err)
	defer inherited.Close()

	taken, err := p.Take()
	require.NoError(t, err)
	require.Equal(t, port, taken)
}

package brickport

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/test/testns"
)

func TestMain(m *testing.M) { testns.Main(m) }

func TestAVacantPortIsTakenWhileAChildStillHasItsListener(t *testing.T) {
	const port = 22990
	p := NewAllocator(Range{Low: port, High: port})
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

func TestPortsAreReusedAndExhaustionNamesTheRange(t *testing.T) {
	testns.Require(t)
	span, err := ParseRange("23000-23002")
	require.NoError(t, err)
	other, err := net.Listen("tcp", "127.0.0.1:23001")
	require.NoError(t, err)
	defer other.Close()
	ports := NewAllocator(span)
	ports.Hold(23000)
	for range 3 {
		port, err := ports.Take()
		require.NoError(t, err)
		require.Equal(t, 23002, port)
		_, err = ports.Take()
		require.ErrorContains(t, err, "23000-23002")
		ports.Free(port)
	}
}

func TestBadPortRangeIsRefused(t *testing.T) {
	for _, text := range []string{"", "80", "0-5", "9-8", "1-65536", "a-b", "-1-5", "1-2-3"} {
		_, err := ParseRange(text)
		assert.ErrorContains(t, err, "LOW-HIGH", text)
	}
}

package xlator

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func library(t *testing.T) []byte {
	t.Helper()
	files, _ := filepath.Glob("/usr/lib/*/glusterfs/*/xlator/performance/write-behind.so")
	if len(files) == 0 {
		require.NotEqual(t, "true", os.Getenv("CI"), "GlusterFS is not installed")
		t.Skip("GlusterFS is not installed")
	}
	raw, err := os.ReadFile(files[0])
	require.NoError(t, err)
	return raw
}

func TestATableIsReadWhole(t *testing.T) {
	options, err := parse(library(t))
	require.NoError(t, err)
	i := slices.IndexFunc(options, func(o Option) bool { return o.Keys[0] == "cache-size" })
	require.NotEqual(t, -1, i)
	assert.Equal(t, Option{
		Keys: []string{"cache-size", "window-size"}, Type: Size, Min: 512 << 10, Max: 1 << 30, HasMin: true, HasMax: true,
		Default: "1MB", Description: options[i].Description, Settable: true,
	}, options[i])
	assert.Contains(t, options[i].Description, "write-behind buffer")
}

// The library is rewritten as an arm64 linker may leave one: with that
// machine's relocation types, and zero where each pointer goes.
func TestPointersComeFromArm64Relocations(t *testing.T) {
	raw := library(t)
	want, err := parse(raw)
	require.NoError(t, err)
	raw = slices.Clone(raw)
	m, err := newImage(raw)
	require.NoError(t, err)
	f, err := elf.NewFile(bytes.NewReader(raw))
	require.NoError(t, err)
	le := binary.LittleEndian
	le.PutUint16(raw[18:], uint16(elf.EM_AARCH64))
	section := f.Section(".rela.dyn")
	for entry := range slices.Chunk(raw[section.Offset:section.Offset+section.Size], 24) {
		switch elf.R_X86_64(le.Uint32(entry[8:])) {
		case elf.R_X86_64_RELATIVE:
			le.PutUint32(entry[8:], uint32(elf.R_AARCH64_RELATIVE))
		case elf.R_X86_64_64:
			le.PutUint32(entry[8:], uint32(elf.R_AARCH64_ABS64))
		}
		le.PutUint64(m.from(le.Uint64(entry), pointerSize), 0)
	}
	got, err := parse(raw)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestADamagedLibraryIsAnError(t *testing.T) {
	raw := library(t)
	for n := 0; n < len(raw); n += 4099 {
		_, err := parse(raw[:n])
		assert.Error(t, err, n)
	}
	_, err := parseStockNames(raw)
	assert.ErrorContains(t, err, "no table of names")
}

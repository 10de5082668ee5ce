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

func translators(t *testing.T) string {
	t.Helper()
	dirs, _ := filepath.Glob("/usr/lib/*/glusterfs/*/xlator")
	if len(dirs) == 0 {
		require.NotEqual(t, "true", os.Getenv("CI"), "GlusterFS is not installed")
		t.Skip("GlusterFS is not installed")
	}
	return dirs[0]
}

func library(t *testing.T) []byte {
	t.Helper()
	raw, err := os.ReadFile(translators(t) + "/performance/write-behind.so")
	require.NoError(t, err)
	return raw
}

func parse(t *testing.T, raw []byte) ([]Option, error) {
	t.Helper()
	layout, err := LayoutIn(translators(t))
	require.NoError(t, err)
	m, err := newImage(raw)
	if err != nil {
		return nil, err
	}
	return layout.parse(m)
}

func TestATableIsReadWhole(t *testing.T) {
	options, err := parse(t, library(t))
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
	want, err := parse(t, raw)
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
	got, err := parse(t, raw)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestADamagedLibraryIsAnError(t *testing.T) {
	raw := library(t)
	for n := 0; n < len(raw); n += 4099 {
		_, err := parse(t, raw[:n])
		assert.Error(t, err, n)
	}
	_, err := parseStockNames(raw)
	assert.ErrorContains(t, err, "no table of names")
}

// Each field that has moved is taken from the other release in turn.
func TestKnownOptionsShowAnyFieldThatHasMoved(t *testing.T) {
	right, err := LayoutIn(translators(t))
	require.NoError(t, err)
	other := layouts()[1-slices.Index(layouts(), right)]
	for _, wrong := range []Layout{
		{other.apiOptions, right.atValidate, right.atFlags},
		{right.apiOptions, other.atValidate, right.atFlags},
		{right.apiOptions, right.atValidate, other.atFlags},
	} {
		fits := true
		for kind, known := range knownOptions() {
			m, err := readImage(filepath.Join(translators(t), kind+".so"))
			require.NoError(t, err)
			fits = fits && wrong.finds(m, known)
		}
		assert.False(t, fits, "%+v", wrong)
	}
}

func TestTranslatorsThatLackTheKnownOptionsAreRefused(t *testing.T) {
	dir := t.TempDir()
	for kind := range knownOptions() {
		file := filepath.Join(dir, kind+".so")
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, library(t), 0o600))
	}
	_, err := LayoutIn(dir)
	require.ErrorIs(t, err, errUnknownLayout)
	assert.ErrorContains(t, err, "install GlusterFS 10.3 or 11.1")
}

package ec

import (
	"os"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/bricktest"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestTheNewestMetadataWinsOnlyWhereTooFewAgree(t *testing.T) {
	held := func(version uint64, metadata string) wire.Fragment {
		return wire.Fragment{Present: true, Metadata: metadata, FragmentRecord: wire.FragmentRecord{MetadataVersion: version}}
	}
	const earlier, later = `{"attributes":{"trusted.glusterfs.mdata":"AQE="}}`, `{"attributes":{"trusted.glusterfs.mdata":"AQI="}}`
	for name, test := range map[string]struct {
		copies []wire.Fragment
		want   string
	}{
		"all differ":              {[]wire.Fragment{held(2, "old"), held(3, "new"), held(0, "none")}, "new"},
		"one lacks the file":      {[]wire.Fragment{{}, held(3, "new"), held(2, "old")}, "new"},
		"a daemon does not say":   {[]wire.Fragment{held(2, "old"), held(3, "new"), held(3, "")}, ""},
		"a heal can choose":       {[]wire.Fragment{held(1, "old"), held(3, "new"), held(2, "old")}, ""},
		"only the times tell":     {[]wire.Fragment{held(0, "{}"), held(0, later), held(0, earlier)}, later},
		"too few have it to heal": {[]wire.Fragment{{}, held(3, "new"), {}}, ""},
	} {
		newest, ok := newestMetadata(test.copies, 2)
		require.Equal(t, test.want != "", ok, name)
		if ok {
			require.Equal(t, test.want, newest.Metadata, name)
		}
	}
}

func TestMetadataIsCopiedWithoutWhatABrickKeepsForItself(t *testing.T) {
	gfid, from, to := uuid.New(), bricktest.New(t), bricktest.New(t)
	source := from.Identified(from.Create(ondisk.HandlePath(from.Path, gfid)), gfid)
	target := to.Identified(to.Create(ondisk.HandlePath(to.Path, gfid)), gfid)
	require.NoError(t, os.Chown(source, 7, 8))
	require.NoError(t, unix.Chmod(source, 0o4750))
	from.Mark(source, "user.new", 1)
	from.Mark(source, ondisk.ECSize, 1)
	to.Mark(target, "user.old", 1)
	require.NoError(t, unix.Setxattr(target, ondisk.ECVersion, []byte{7: 9, 15: 4}, 0))
	read := func(b bricktest.Brick) wire.Fragment {
		f, err := ReadMetadata(b.Path, gfid)
		require.NoError(t, err)
		return f
	}

	repair := wire.FragmentRepair{GFID: gfid, Seen: read(to), Metadata: read(from).Metadata}
	require.NoError(t, Apply(t.Context(), to.Path, repair))
	require.Equal(t, wire.Fragment{
		Present: true, Metadata: repair.Metadata, FragmentRecord: wire.FragmentRecord{MetadataVersion: 4},
	}, read(to))
	_, err := unix.Getxattr(target, ondisk.ECSize, nil)
	require.ErrorIs(t, err, unix.ENODATA)
	require.ErrorIs(t, Apply(t.Context(), to.Path, repair), errChanged)
}

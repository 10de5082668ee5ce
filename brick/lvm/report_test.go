package lvm

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

func TestAReportIsSummedUpByBrick(t *testing.T) {
	const done, begun = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"
	volumes, err := parseVolumes([]byte(`{"report": [{"lv": [
		{"lv_name":"tp_2", "lv_layout":"linear", "lv_role":"public", "lv_size":"4194304", "lv_metadata_size":"",
			"lv_tags":"bricklayer.brick=` + begun + `"},
		{"lv_name":"b_1", "lv_layout":"thin,sparse", "lv_role":"public", "lv_size":"20971520", "lv_metadata_size":"",
			"lv_tags":"bricklayer.brick=` + done + `,bricklayer.ready"},
		{"lv_name":"tp_1", "lv_layout":"thin,pool", "lv_role":"private", "lv_size":"20971520", "lv_metadata_size":"4194304",
			"lv_tags":"bricklayer.brick=` + done + `"},
		{"lv_name":"[tp_1_tdata]", "lv_layout":"linear", "lv_role":"private,thin,pool,data", "lv_size":"20971520", "lv_metadata_size":"",
			"lv_tags":""},
		{"lv_name":"[lvol0_pmspare]", "lv_layout":"linear", "lv_role":"private,pool,spare", "lv_size":"4194304", "lv_metadata_size":"",
			"lv_tags":""},
		{"lv_name":"home", "lv_layout":"linear", "lv_role":"public", "lv_size":"8388608", "lv_metadata_size":"",
			"lv_tags":""}
	]}], "log": []}`))
	require.NoError(t, err)
	require.Equal(t, []storage.Item{
		{BrickID: uuid.MustParse(done), Size: 24 * mib, Ready: true},
		{BrickID: uuid.MustParse(begun), Size: 4 * mib},
	}, items(volumes))

	g := group{volumes: volumes}
	require.NoError(t, g.needRoom(4*mib, 44*mib))
	require.ErrorIs(t, g.needRoom(8*mib, 44*mib), storage.ErrNoRoom, "the spare and a stranger's volume take room too")
	require.False(t, ofBrick(uuid.Nil)(volumes[5]))
}

func TestAnUnreadableReportIsNotTakenForAnEmptyGroup(t *testing.T) {
	volumes, err := parseVolumes([]byte(`{"report": [{"lv": []}]}`))
	require.NoError(t, err)
	require.Empty(t, volumes)
	for _, text := range []string{
		``, `{}`, `{"report": [{"seg": []}]}`,
		`{"report": [{"lv": [{"lv_size": "4.00m"}]}]}`,
		`{"report": [{"lv": [{"vg_tags": "bricklayer.format=999"}]}]}`,
	} {
		_, err := parseVolumes([]byte(text))
		require.Error(t, err, text)
	}
}

func TestOnlyADiskWithNoSignatureIsBlank(t *testing.T) {
	require.Zero(t, parseSignature([]byte("DEVNAME=/dev/sdb1\nPART_ENTRY_SCHEME=gpt\nPART_ENTRY_TYPE=0fc63daf\n")))
	require.ErrorContains(t, parseSignature([]byte("PTUUID=1\nPTTYPE=gpt\n")).refusal("/dev/sdb", nil), "gpt partition table")

	dev := state.Device{ID: uuid.MustParse("01234567-89ab-cdef-0123-456789abcdef")}
	member := parseSignature([]byte("UUID=012345-6789-abcd-ef01-2345-6789-abcdef\nVERSION=LVM2\\ 001\nTYPE=LVM2_member\n"))
	require.True(t, member.is(dev))
	require.False(t, member.is(state.Device{ID: uuid.New()}))
}

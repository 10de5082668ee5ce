package chaos

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/chaos/files"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// Each bug is planted on the last brick, or behind the model's back.
func TestEachCheckOfTheMixedWorkloadCatchesABugPlantedForIt(t *testing.T) {
	p := newRig(t).New(t, pool.Spec{Peers: 3, DeviceSize: 2 * pool.GiB, Client: true})
	installAgent(t, p, p.Client)
	ctx, w, agent := t.Context(), newWorker(0, 1, p, newHistory()), startAgent(t, p, p.Client)
	var tree files.Listing
	mounts := map[string]*pool.Mount{}
	for name, s := range map[string]shape{"replica": replicated, "arbiter": arbitrated, "disperse": dispersed} {
		require.NoError(t, w.create(ctx, w.doors[0], name, s, smallSize))
		require.NoError(t, w.send(ctx, w.doors[0], start, name))
		mounts[name], tree = p.Client.Mount(p.Peers[0], name), nil
		for i, file := range []string{"one", "two", "three", "four", "five", "six"} {
			op := files.Op{Kind: files.Create, Path: file, Mode: 0o644, Length: 4096, Seed: uint64(i)}
			_, err := agent.Do(ctx, mounts[name].Dir, op)
			require.NoError(t, err)
			tree = tree.After(op)
		}
		require.NoError(t, checkTrees(ctx, p, name, []files.Outcome{{tree}}))
	}
	volumes := map[string]api.Volume{}
	for _, v := range awaitHealth(t, p, settled) {
		require.NoError(t, checkBricksMatch(ctx, p, v))
		volumes[v.Name] = v
	}
	plant := func(volume, script string) error {
		brick := volumes[volume].Subvols[0].Bricks[2]
		ownerOf(p, brick.PeerID).Run("sh", "-ec", `cd "$1"; `+script, "sh", brick.Path)
		return checkBricksMatch(ctx, p, volumes[volume])
	}
	requireAll := func(err error, problems ...string) {
		t.Helper()
		for _, problem := range problems {
			require.ErrorContains(t, err, problem)
		}
	}

	t.Log("changes that the model does not know of")
	p.Client.Run("sh", "-ec", `cd "$1"; rm one; touch gone; chmod 600 two; chown 7 three; setfattr -n user.x -v y four
		printf 'ROT!' | dd of=five conv=notrunc,fsync`, "sh", mounts["replica"].Dir)
	requireAll(checkTrees(ctx, p, "replica", []files.Outcome{{tree}}), "one is missing", "gone exists, but was removed",
		"two is a file of 0:0 with mode 600", "three is a file of 7:0", "attributes [user.x=", "five has 4 wrong bytes")
	found, err := agent.Do(ctx, mounts["replica"].Dir, files.Op{Kind: files.Read, Path: "five"})
	require.NoError(t, err)
	require.ErrorContains(t, tree.CheckRead("five", found), "4 wrong bytes")

	t.Log("a copy and a fragment with other bytes")
	const rot = "printf 'ROT!' | dd of=six conv=notrunc"
	requireAll(plant("replica", rot), "six differs in its contents")
	requireAll(plant("disperse", rot), "reads otherwise without brick", "six differs in its contents")

	t.Log("fragments with other records")
	requireAll(plant("disperse", "setfattr -n trusted.ec.version -v 0x09 one; setfattr -n trusted.ec.size -v 0x09 two; "+
		"truncate -s 0 three"),
		"one differs in its version", "two differs in its recorded size", "three differs in its length")

	t.Log("an arbiter with other names and metadata")
	requireAll(plant("arbiter", "mkdir extra; rm one; ln two .glusterfs/parked"+
		"; setfattr -n trusted.gfid -v 0x09 three; chown 7 four; chmod 600 five; setfattr -n user.x -v y six"),
		"extra is missing from the first", "one is only on the first", "two differs in its link count", "three differs in its id",
		"four differs in its metadata", "five differs in its metadata", "six differs in its metadata")
}

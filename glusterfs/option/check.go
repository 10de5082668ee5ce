package option

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/state"
)

const shardKey = "features/shard.shard"

// holdsShards reports whether a volume may have files that were cut into shards.
func holdsShards(v state.Volume) bool {
	return v.Options[shardKey] == volfile.On && v.State != state.Created
}

// keepsLocksOverShards reports whether an option undoes what a sharded dispersed volume needs.
func keepsLocksOverShards(v state.Volume) bool {
	const key = "cluster/disperse.eager-lock"
	return volfile.Sharded(v) && cmp.Or(v.Options[string(volfile.ClientGraph)+"."+key], v.Options[key]) == volfile.On
}

// check judges a change as a whole: what GlusterFS checks between options, and
// what depends on the volume or the pool.
func (c *Catalog) check(pool Pool, before, after state.Volume) error {
	if holdsShards(before) && !holdsShards(after) {
		return errors.New("option features.shard must stay on: without it, clients would see only the first part of each large file")
	}
	old, err := c.viewOf(before)
	if err != nil {
		return err
	}
	now, err := c.viewOf(after)
	if err != nil {
		return err
	}
	if !keepsLocksOverShards(before) && keepsLocksOverShards(after) {
		return errors.New("option disperse.eager-lock cannot be on together with features.shard: " +
			"clients would read and write with a wrong file size. Leave it out, or reset it")
	}
	if before.State == state.Started && before.Subvols[0].Kind == state.Disperse && !volfile.BarsSerializer(before) &&
		volfile.BarsSerializer(after) {
		return fmt.Errorf("running dispersed bricks could hang with this locks.mandatory-locking; stop volume %s, repeat the request, "+
			"and start it", before.Name)
	}
	changed := maps.Clone(after.Options)
	maps.Copy(changed, before.Options)
	for _, text := range slices.Sorted(maps.Keys(changed)) {
		key := volfile.ParseKey(text)
		if before.Options[text] == after.Options[text] || old.value(key) == now.value(key) {
			continue
		}
		if before.State == state.Started && key.ReadAtStart() && slices.Contains(key.Graphs(), volfile.BrickGraph) {
			return fmt.Errorf("bricks read option %s only when they start; stop volume %s, repeat the request, and start it", key, before.Name)
		}
		if before.State == state.Started && key.ProcessWide() && !key.OnlySizes() && pool.Policy().SharesProcesses() {
			return fmt.Errorf("option %s acts on a whole process, which bricks share while cluster.brick-multiplex is on; stop volume %s, "+
				"repeat the request, and start it", key, before.Name)
		}
		if err := c.checkValue(pool, after, key, now.value(key)); err != nil {
			return fmt.Errorf("option %s cannot be %s: %w", key, now.value(key), err)
		}
	}
	for _, pair := range [][2]string{
		{"performance/write-behind.aggregate-size", "performance/write-behind.cache-size"},
		{"performance/io-cache.min-file-size", "performance/io-cache.max-file-size"},
	} {
		low, high := now.value(volfile.ParseKey(pair[0])), now.value(volfile.ParseKey(pair[1]))
		if sizeOf(low) > sizeOf(high) {
			return fmt.Errorf("option %s (%s) would exceed %s (%s), and clients would not start; change both in one request",
				pair[0], low, pair[1], high)
		}
	}
	return nil
}

// sizeOf reads a size that was checked when it was set.
func sizeOf(text string) uint64 {
	n, _ := parseSize(text)
	return n
}

func (c *Catalog) checkValue(pool Pool, v state.Volume, key volfile.Key, value string) error {
	key.Graph = ""
	switch key.String() {
	case "performance/io-cache.cache-size", "performance/quick-read.cache-size":
		// The clients' memory is unknown, so this peer's stands in for it.
		if sizeOf(value) > c.memory {
			return fmt.Errorf("a client does not start with a cache that exceeds its memory, and this peer has %dMB", c.memory>>20)
		}
	case "cluster/replicate.read-subvolume-index":
		if n, _ := strconv.Atoi(value); n >= len(v.Subvols[0].Slots) {
			return fmt.Errorf("the bricks of a subvolume are numbered from 0 to %d", len(v.Subvols[0].Slots)-1)
		}
	case "protocol/server.auth.reject":
		for _, peer := range pool.Peers() {
			if slices.ContainsFunc(strings.Split(value, ","), func(item string) bool {
				return item != "" && (covers(item, peer.Host()) || covers(item, peer.Name))
			}) {
				return fmt.Errorf("it covers peer %s, whose self-heal daemon must reach the bricks; use auth.allow, "+
					"which does not bind the pool's own processes", peer.Name)
			}
		}
	}
	return nil
}

package lvm

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// Fill is how much of a thin pool is in use, from 0 to 1.
type Fill struct {
	Data, Metadata float64
}

// Fills describes this machine's working thin pools, by brick id. It asks the
// kernel alone, so it takes none of LVM's locks and writes to no disk.
func Fills(ctx context.Context) (map[uuid.UUID]Fill, error) {
	out, err := command.Run(ctx, "dmsetup", "status", "--noflush", "--target", "thin-pool")
	if err != nil {
		return nil, fmt.Errorf("read the thin pools' status: %w", err)
	}
	return parseFills(string(out)), nil
}

// poolStatus matches a brick's pool, with its used and total blocks of metadata
// and then of data. A pool that has failed shows no figures.
var poolStatus = regexp.MustCompile(`(?m)-tp_([0-9a-f]{32})(?:-tpool)?: \d+ \d+ thin-pool \d+ (\d+)/([1-9]\d*) (\d+)/([1-9]\d*) `)

func parseFills(status string) map[uuid.UUID]Fill {
	ratio := func(used, total string) float64 {
		// poolStatus lets only digits through.
		u, _ := strconv.ParseFloat(used, 64)
		t, _ := strconv.ParseFloat(total, 64)
		return u / t
	}
	fills := map[uuid.UUID]Fill{}
	for _, m := range poolStatus.FindAllStringSubmatch(status, -1) {
		fills[uuid.MustParse(m[1])] = Fill{Metadata: ratio(m[2], m[3]), Data: ratio(m[4], m[5])}
	}
	return fills
}

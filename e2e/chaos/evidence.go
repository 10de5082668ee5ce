package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

// describeBrick lists a brick's heal indices, every file with its inode and
// length, and every attribute. A file that waits may be in one brick's index
// only, so all files are described.
const describeBrick = `cd "$1" && find . -printf '%i %y %s %T+ %p\n' && getfattr -R -P -h -d -m . -e hex .`

// keepBricks writes VOLUME-N-PEER.brick for each brick of subvolume N into the
// directory of the logs, because the bricks go with the pool.
func keepBricks(ctx context.Context, p *pool.Pool) error {
	volumes, err := p.Peers[0].API.Volumes(ctx, client.Filter{})
	errs := []error{err}
	for _, v := range volumes {
		for i, subvol := range v.Subvols {
			for _, brick := range subvol.Bricks {
				owner := ownerOf(p, brick.PeerID)
				result, err := owner.Try(ctx, "sh", "-c", describeBrick, "sh", brick.Path)
				text := fmt.Sprintf("%s\nhealth: %+v\nerror: %v\n\n%s", brick.Path, v.Health, err, result.Stdout)
				errs = append(errs, os.WriteFile(filepath.Join(p.LogDir(), fmt.Sprintf("%s-%d-%s.brick", v.Name, i, owner.Name())), []byte(text), 0o644))
			}
		}
	}
	return errors.Join(errs...)
}

func ownerOf(p *pool.Pool, id uuid.UUID) *pool.Peer {
	return p.Peers[slices.IndexFunc(p.Peers, func(peer *pool.Peer) bool { return peer.ID == id })]
}

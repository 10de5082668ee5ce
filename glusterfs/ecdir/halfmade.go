package ecdir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

// A brick that is killed in a create or a mkdir can keep the name with no id. It then
// answers each lookup of it with ENODATA, and a dispersed directory's heal never ends.

// RemoveHalfMade removes such names from those of the ids that are directories, and
// counts them. It takes only what is empty, and older than the brick's process.
func RemoveHalfMade(ctx context.Context, brick string, ids []uuid.UUID, started time.Time) (removed int, failure error) {
	for _, id := range ids {
		failure = errors.Join(failure, ondisk.InDirectory(brick, id, func(path string) error {
			return ondisk.EachName(path, ctx.Err, func(e fs.DirEntry) error {
				// A directory that is not empty stays, as the brick's own does.
				if name := e.Name(); name != "lost+found" && halfMade(path+"/"+name, started) && os.Remove(path+"/"+name) == nil {
					removed++
				}
				return nil
			})
		}))
	}
	return removed, failure
}

func halfMade(path string, started time.Time) bool {
	var stat unix.Stat_t
	if _, err := unix.Lgetxattr(path, ondisk.GFIDAttribute, nil); !errors.Is(err, unix.ENODATA) || unix.Lstat(path, &stat) != nil {
		return false
	}
	return time.Unix(stat.Ctim.Unix()).Before(started) && (stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size == 0)
}

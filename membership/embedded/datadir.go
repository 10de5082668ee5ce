package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"

	"github.com/bricklayer-storage/bricklayer/internal/durable"
	"github.com/bricklayer-storage/bricklayer/store"
)

// DirName is the member's data directory in the state directory.
const DirName = "etcd"

const stampFile = "epoch.json"

// Dir is a member's data directory. It is stamped with the pool and generation
// that it belongs to, so that it is never started as another's.
type Dir string

// DirIn returns the data directory of a state directory.
func DirIn(stateDir string) Dir { return Dir(filepath.Join(stateDir, DirName)) }

// Staged is where a restored directory waits until its generation is current.
func (d Dir) Staged() Dir { return d + ".restored" }

// Exists reports whether there is a directory at all.
func (d Dir) Exists() bool {
	_, err := os.Lstat(string(d))
	return err == nil
}

// HasLog reports whether a member has ever run in the directory.
func (d Dir) HasLog() bool { return wal.Exist(datadir.ToWALDir(string(d))) }

// Epoch returns the directory's stamp, which is zero if it has none.
func (d Dir) Epoch() (epoch store.Epoch) {
	if raw, err := os.ReadFile(filepath.Join(string(d), stampFile)); err == nil && json.Unmarshal(raw, &epoch) == nil {
		return epoch
	}
	return store.Epoch{}
}

// Stamp makes the directory if need be, and marks it as an epoch's.
func (d Dir) Stamp(epoch store.Epoch) error {
	raw, err := json.Marshal(epoch)
	if err == nil {
		err = os.MkdirAll(string(d), 0o700)
	}
	if err == nil {
		err = durable.WriteFile(filepath.Join(string(d), stampFile), raw, 0o600)
	}
	return errors.Join(err, durable.SyncDir(filepath.Dir(string(d))))
}

// SetAside renames the directory, for a person to look at or delete, and
// returns its new path.
func (d Dir) SetAside(why string, now time.Time) (string, error) {
	aside := fmt.Sprintf("%s.%s-%s", d, why, now.UTC().Format("20060102T150405.000Z"))
	return aside, durable.Rename(string(d), aside)
}

// Retire sets aside the directory of a member that left in good order. The
// other members hold all that it does, so only the latest is kept.
func (d Dir) Retire() (string, error) {
	aside := string(d) + ".retired"
	if err := os.RemoveAll(aside); err != nil {
		return "", err
	}
	return aside, durable.Rename(string(d), aside)
}

// Adopt moves the staged directory into place.
func (d Dir) Adopt() error { return durable.Rename(string(d.Staged()), string(d)) }

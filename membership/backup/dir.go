package backup

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/durable"
)

// DirName is the backups' directory in the state directory.
const DirName = "backups"

const (
	prefix = "backup-"
	suffix = ".zip"
	// unfinished is the backup being written. The next one replaces what a
	// crash leaves of it.
	unfinished = "unfinished.tmp"
)

// Backup is one file of a Dir.
type Backup struct {
	Name string
	Path string
	Size int64
	Manifest
}

// Dir is one peer's backups of one pool. It leaves other files alone.
type Dir struct {
	Path string
	Pool uuid.UUID
	// Keep is how many backups stay, at least 1.
	Keep int
	// Check says why a database file could not be restored. Add needs it.
	Check func(database string) error

	mu      sync.Mutex
	retired bool
}

// ErrRetired is what Add returns after Retire.
var ErrRetired = errors.New("this peer is leaving the pool, and makes no more backups of it")

// Add stores a backup, reads it back, and only then prunes the oldest.
func (d *Dir) Add(manifest Manifest, database io.Reader) (Backup, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.retired {
		return Backup{}, ErrRetired
	}
	if err := os.MkdirAll(d.Path, 0o700); err != nil {
		return Backup{}, err
	}
	temp := filepath.Join(d.Path, unfinished)
	defer func() { _ = os.Remove(temp) }()
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return Backup{}, err
	}
	if err := errors.Join(write(file, manifest, database), file.Sync(), file.Close()); err != nil {
		return Backup{}, err
	}
	if err := d.readBack(temp); err != nil {
		return Backup{}, err
	}
	name := prefix + manifest.Created.UTC().Format("20060102T150405.000000Z") + suffix
	if err := durable.Rename(temp, filepath.Join(d.Path, name)); err != nil {
		return Backup{}, err
	}
	all := d.List()
	for _, old := range all[:max(0, len(all)-d.Keep)] {
		// The new one sorts early if the clock was put back.
		if old.Name != name {
			err = errors.Join(err, os.Remove(old.Path))
		}
	}
	added, findErr := d.Find(name)
	return added, errors.Join(err, findErr)
}

func (d *Dir) readBack(archive string) error {
	database := archive + ".db"
	defer func() { _ = os.Remove(database) }()
	if err := Extract(archive, database); err != nil {
		return err
	}
	return d.Check(database)
}

// List returns the backups, oldest first.
func (d *Dir) List() []Backup {
	var backups []Backup
	// A directory that cannot be read holds no backup that can.
	entries, _ := os.ReadDir(d.Path)
	for _, entry := range entries {
		if b, err := d.Find(entry.Name()); err == nil {
			backups = append(backups, b)
		}
	}
	return backups
}

// NewestPath names the newest backup for a command that is suggested to the
// operator. With no backup, it is a placeholder.
func (d *Dir) NewestPath() string {
	if all := d.List(); len(all) > 0 {
		return all[len(all)-1].Path
	}
	return "FILE"
}

// Find returns the backup of a name, or fs.ErrNotExist.
func (d *Dir) Find(name string) (Backup, error) {
	if name != filepath.Base(name) || !strings.HasPrefix(name, prefix) || !strings.HasSuffix(name, suffix) {
		return Backup{}, fs.ErrNotExist
	}
	path := filepath.Join(d.Path, name)
	info, err := os.Stat(path)
	if err != nil {
		return Backup{}, err
	}
	manifest, err := ReadManifest(path)
	if err == nil && manifest.PoolID != d.Pool {
		err = fs.ErrNotExist
	}
	return Backup{Name: name, Path: path, Size: info.Size(), Manifest: manifest}, err
}

// Retire removes all the pool's backups, and refuses any that is on its way.
func (d *Dir) Retire() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.retired = true
	for _, b := range d.List() {
		err = errors.Join(err, os.Remove(b.Path))
	}
	return err
}

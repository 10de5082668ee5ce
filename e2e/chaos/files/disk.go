package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// Do carries out an operation below root, and syncs all that it changed. A Read
// lists its path, unless there is no such name.
func Do(root string, op Op) (Listing, error) {
	file, to := path.Join(root, op.Path), path.Join(root, op.To)
	var err error
	changed := []string{file}
	switch op.Kind {
	case Read:
		entry, err := readEntry(file)
		if errors.Is(err, fs.ErrNotExist) {
			return Listing{}, nil
		}
		return Listing{op.Path: entry}, err
	case Create:
		err, changed = write(file, os.O_CREATE|os.O_EXCL, op), []string{path.Dir(file)}
	case Overwrite:
		return nil, write(file, 0, op)
	case Rewrite:
		return nil, write(file, os.O_TRUNC, op)
	case Append:
		return nil, write(file, os.O_APPEND, op)
	case Mkdir:
		err, changed = os.Mkdir(file, fs.FileMode(op.Mode)), []string{file, path.Dir(file)}
	case Truncate:
		err = os.Truncate(file, int64(op.Length))
	case Rename:
		err, changed = unix.Rename(file, to), []string{path.Dir(file), path.Dir(to)}
	case Link:
		err, changed = os.Link(file, to), []string{to, path.Dir(to)}
	case Remove:
		err, changed = os.Remove(file), []string{path.Dir(file)}
	case Chmod:
		err = unix.Chmod(file, op.Mode)
	case Chown:
		err = os.Chown(file, int(op.UID), int(op.GID))
	case SetAttr:
		err = unix.Setxattr(file, op.To, []byte(op.value()), 0)
	case RemoveAttr:
		err = unix.Removexattr(file, op.To)
	default:
		err = fmt.Errorf("there is no operation %q", op.Kind)
	}
	for _, name := range changed {
		if err == nil {
			err = sync(name)
		}
	}
	return nil, err
}

func write(file string, flags int, op Op) error {
	f, err := os.OpenFile(file, os.O_WRONLY|flags, fs.FileMode(op.Mode))
	if err != nil {
		return err
	}
	if op.Kind == Append {
		_, err = f.Write(op.bytes())
	} else {
		_, err = f.WriteAt(op.bytes(), int64(op.Offset))
	}
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func sync(file string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

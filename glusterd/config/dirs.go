package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// ErrRunning is returned for a directory that another daemon has locked.
var ErrRunning = errors.New("a running glusterd2 is using the directory")

// LockDirs makes the daemon's directories and locks those that two daemons
// cannot share.
func LockDirs(cfg Config) (release func(), err error) {
	if err := PrepareDir("localstatedir", cfg.StateDir, 0o750); err != nil {
		return nil, err
	}
	if err := PrepareDir("rundir", cfg.RunDir, 0o755); err != nil {
		return nil, err
	}
	if err := PrepareDir("logdir", cfg.LogDir, 0o755); err != nil {
		return nil, err
	}
	var locks []*os.File
	release = func() {
		for _, lock := range locks {
			_ = lock.Close()
		}
	}
	for _, dir := range slices.Compact([]string{cfg.StateDir, cfg.RunDir}) {
		lock, err := LockDir(dir)
		if err != nil {
			release()
			return nil, err
		}
		locks = append(locks, lock)
	}
	return release, nil
}

// PrepareDir makes the directory that a setting names, and checks that it can be written.
func PrepareDir(setting, dir string, perm fs.FileMode) error {
	err := os.MkdirAll(dir, perm)
	if err == nil {
		err = unix.Access(dir, unix.W_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the directory %s (%w); run as root, or choose another with --%s", dir, err, setting)
	}
	return nil
}

// LockDir holds a directory until the file is closed or the process ends, so a
// crash leaves no lock behind.
func LockDir(dir string) (*os.File, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return lock, nil
	}
	_ = lock.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w %s; stop that daemon first", ErrRunning, dir)
	}
	return nil, fmt.Errorf("lock the directory %s: %w", dir, err)
}

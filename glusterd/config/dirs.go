package glusterd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// errRunning is returned for a directory that another daemon has locked.
var errRunning = errors.New("a running glusterd2 is using the directory")

// claimDirs makes the daemon's directories and locks those that two daemons
// cannot share.
func claimDirs(cfg config) (release func(), err error) {
	if err := prepareDir("localstatedir", cfg.stateDir, 0o750); err != nil {
		return nil, err
	}
	if err := prepareDir("rundir", cfg.runDir, 0o755); err != nil {
		return nil, err
	}
	if err := prepareDir("logdir", cfg.logDir, 0o755); err != nil {
		return nil, err
	}
	var locks []*os.File
	release = func() {
		for _, lock := range locks {
			_ = lock.Close()
		}
	}
	for _, dir := range slices.Compact([]string{cfg.stateDir, cfg.runDir}) {
		lock, err := lockDir(dir)
		if err != nil {
			release()
			return nil, err
		}
		locks = append(locks, lock)
	}
	return release, nil
}

func prepareDir(setting, dir string, perm fs.FileMode) error {
	err := os.MkdirAll(dir, perm)
	if err == nil {
		err = unix.Access(dir, unix.W_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the directory %s (%w); run as root, or choose another with --%s", dir, err, setting)
	}
	return nil
}

// lockDir holds a directory until the file is closed or the process ends, so a
// crash leaves no lock behind.
func lockDir(dir string) (*os.File, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return lock, nil
	}
	_ = lock.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w %s; stop that daemon first", errRunning, dir)
	}
	return nil, fmt.Errorf("lock the directory %s: %w", dir, err)
}

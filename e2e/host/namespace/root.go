package namespace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/e2e/host/internal/site"
)

// borrowed lists what a host sees of its system, read-only. Neither the
// machine's GlusterFS state and configuration nor its mounts are among them.
func borrowed() []string {
	return []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib64",
		"/etc/alternatives", "/etc/group", "/etc/ld.so.cache", "/etc/mke2fs.conf", "/etc/netconfig",
		"/etc/passwd", "/etc/protocols", "/etc/services", "/etc/ssl",
	}
}

// makeRoot gives a new host its name and its file system.
func (p *platform) makeRoot(spec site.Spec, b *site.Boot) error {
	spec.System = cmp.Or(spec.System, p.system)
	if _, err := os.Stat(filepath.Join(spec.System, "usr")); err != nil {
		return fmt.Errorf("%s is no root directory for a host: %w", spec.System, err)
	}
	err := b.Enter(func() error {
		// From here on no mount reaches the real machine.
		if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
			return err
		}
		if err := unix.Sethostname([]byte(spec.Name)); err != nil {
			return fmt.Errorf("set the host name: %w", err)
		}
		top := filepath.Join(p.scratch, ".top")
		if err := mount("tmpfs", top, "tmpfs", 0); err != nil {
			return err
		}
		if err := buildRoot(spec, top+spec.Root); err != nil {
			return err
		}
		return pivot(top)
	})
	if err != nil {
		return err
	}
	// Only a process of the host can mount the host's own /proc.
	return b.Run("mount", "--no-mtab", "-t", "proc", "proc", "/proc")
}

func buildRoot(spec site.Spec, root string) error {
	if err := mount("tmpfs", root, "tmpfs", 0); err != nil {
		return err
	}
	var errs []error
	for _, dir := range []string{"/etc", "/mnt", "/proc", "/root", "/run", "/tmp", "/var/tmp"} {
		errs = append(errs, os.MkdirAll(root+dir, 0o755))
	}
	for _, path := range borrowed() {
		errs = append(errs, borrow(filepath.Join(spec.System, path), root+path))
	}
	for inside, outside := range spec.Dirs {
		errs = append(errs, mount(outside, root+inside, "", unix.MS_BIND))
	}
	return errors.Join(append(errs,
		mount("/dev", root+"/dev", "", unix.MS_BIND),
		mount("tmpfs", root+"/dev/shm", "tmpfs", 0),
		mount("sysfs", root+"/sys", "sysfs", 0),
		mount("fusectl", root+site.FUSEControl, "fusectl", 0),
		// A mounted directory, unlike a file, shows a file that was replaced.
		borrow(spec.NamesDir, root+"/etc/names"),
		os.Symlink("names/hosts", root+"/etc/hosts"),
		os.Symlink("../proc/self/mounts", root+"/etc/mtab"),
		os.Symlink("../run", root+"/var/run"),
		os.WriteFile(root+"/etc/nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files\n"), 0o644),
	)...)
}

// borrow shows a file or directory, if it exists, read-only and without the
// mounts below it.
func borrow(source, target string) error {
	// Where /sbin is a link into /usr, a second mount of it would still show
	// a program that a scenario has covered.
	if link, err := os.Readlink(source); err == nil && strings.HasPrefix(link, "usr/") {
		return os.Symlink(link, target)
	}
	info, err := os.Stat(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && !info.IsDir() {
		err = os.WriteFile(target, nil, 0o644)
	}
	if err == nil {
		err = mount(source, target, "", unix.MS_BIND)
	}
	if err != nil {
		return err
	}
	return mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY)
}

// mount makes a missing target as a directory.
func mount(source, target, fsType string, flags uintptr) error {
	if _, err := os.Stat(target); err != nil {
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
	}
	if err := unix.Mount(source, target, fsType, flags, ""); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

// pivot makes dir the top of the mount namespace and drops the copies of the
// real machine's mounts, each of which would keep its device in use.
func pivot(dir string) error {
	if err := os.Chdir(dir); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("change the root directory: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("drop the machine's mounts: %w", err)
	}
	return nil
}

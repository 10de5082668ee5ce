package glusterd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/address"
)

const localSocketName = "glusterd2.socket"

// sockets are bound once, at start. Each session listens on copies of them, so
// a caller that comes between two sessions waits and is not refused.
type sockets struct {
	client, peer, local, join *os.File
	// The etcd ones are nil with an external etcd.
	etcdClient, etcdPeer *os.File
}

func listen(ctx context.Context, cfg config, b *binder) (_ *sockets, err error) {
	s := &sockets{}
	bind := func(setting string, at address.Address) (file *os.File) {
		if err == nil {
			file, err = listenTCP(ctx, b, setting, at)
		}
		return file
	}
	s.client, s.peer = bind("clientaddress", cfg.client), bind("peeraddress", cfg.peer)
	if cfg.external == nil {
		s.etcdClient, s.etcdPeer = bind("etcdcurls", cfg.etcdClient), bind("etcdpurls", cfg.etcdPeer)
	}
	if err == nil {
		s.local, err = listenLocal(cfg.runDir, localSocketName)
	}
	if err == nil {
		s.join, err = listenLocal(cfg.runDir, joinSocketName)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func listenTCP(ctx context.Context, b *binder, setting string, at address.Address) (*os.File, error) {
	listener, err := b.listen(ctx, at)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the address %s is already in use; stop what listens there, or choose another with --%s", at, setting)
	}
	if errors.Is(err, syscall.EADDRNOTAVAIL) && strings.HasSuffix(setting, "address") {
		return nil, fmt.Errorf("%w; choose another address with --%s, or give a translated one with --advertise-%[2]s", err, setting)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --%s", err, setting)
	}
	defer func() { _ = listener.Close() }()
	return listener.(*net.TCPListener).File()
}

// listenLocal makes a socket in the run directory. Whoever reaches it is trusted,
// so it is root's alone from its first moment.
func listenLocal(runDir, name string) (*os.File, error) {
	private, err := os.MkdirTemp(runDir, "socket")
	if err != nil {
		return nil, fmt.Errorf("cannot write to the directory %s (%w); choose another with --rundir", runDir, err)
	}
	defer func() { _ = os.RemoveAll(private) }()
	dir, err := os.Open(private)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()

	path := socketIn(dir, "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	if err := os.Chmod(path, fs.FileMode(0o600)); err != nil {
		return nil, err
	}
	if err := os.Rename(path, filepath.Join(runDir, name)); err != nil {
		return nil, err
	}
	return listener.File()
}

// socketIn spells a path so that it fits a socket's 108 bytes however deep the
// directory is. It holds while dir is open.
func socketIn(dir *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
}

func (s *sockets) close() {
	for _, file := range []*os.File{s.client, s.peer, s.local, s.join, s.etcdClient, s.etcdPeer} {
		_ = file.Close()
	}
}

// listeners are one session's copies of the sockets.
type listeners struct {
	client, peer, local, etcdClient, etcdPeer net.Listener
}

func (s *sockets) listeners(limits connectionLimits, log logrus.FieldLogger) (l listeners, err error) {
	open := func(file *os.File) (listener net.Listener) {
		if file != nil && err == nil {
			listener, err = net.FileListener(file)
		}
		return listener
	}
	guard := func(file *os.File, limits accept.Limits) (listener net.Listener) {
		if listener = open(file); listener != nil {
			listener = accept.Guard(listener, limits, log)
		}
		return listener
	}
	l = listeners{
		client: guard(s.client, limits.client), peer: guard(s.peer, limits.peer), local: open(s.local),
		etcdClient: guard(s.etcdClient, limits.etcd), etcdPeer: guard(s.etcdPeer, limits.etcd),
	}
	return l, err
}

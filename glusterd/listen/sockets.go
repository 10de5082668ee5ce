// Package listen binds the daemon's sockets, and bounds the connections to them.
package listen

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

	"github.com/bricklayer-storage/bricklayer/glusterd/config"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/address"
)

// The sockets in the run directory.
const (
	// LocalSocket is for this peer's GlusterFS processes.
	LocalSocket = "glusterd2.socket"
	// JoinSocket takes a join token from glusterd2 --join.
	JoinSocket = "join.socket"
)

// Sockets are bound once, at start. Each session listens on copies of them, so
// a caller that comes between two sessions waits and is not refused.
type Sockets struct {
	client, peer, local, Join *os.File
	// The etcd ones are nil with an external etcd.
	etcdClient, etcdPeer *os.File
}

// Open binds every socket that the settings call for.
func Open(ctx context.Context, cfg config.Config, b *Binder) (_ *Sockets, err error) {
	s := &Sockets{}
	bind := func(setting string, at address.Address) (file *os.File) {
		if err == nil {
			file, err = listenTCP(ctx, b, setting, at)
		}
		return file
	}
	s.client, s.peer = bind("clientaddress", cfg.Client), bind("peeraddress", cfg.Peer)
	if cfg.External == nil {
		s.etcdClient, s.etcdPeer = bind("etcdcurls", cfg.EtcdClient), bind("etcdpurls", cfg.EtcdPeer)
	}
	if err == nil {
		s.local, err = listenLocal(cfg.RunDir, LocalSocket)
	}
	if err == nil {
		s.Join, err = listenLocal(cfg.RunDir, JoinSocket)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func listenTCP(ctx context.Context, b *Binder, setting string, at address.Address) (*os.File, error) {
	listener, err := b.Listen(ctx, at)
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

	path := SocketIn(dir, "s")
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

// SocketIn spells a path so that it fits a socket's 108 bytes however deep the
// directory is. It holds while dir is open.
func SocketIn(dir *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
}

// Close gives up the sockets. Listeners that were made from them stay open.
func (s *Sockets) Close() {
	for _, file := range []*os.File{s.client, s.peer, s.local, s.Join, s.etcdClient, s.etcdPeer} {
		_ = file.Close()
	}
}

// Listeners are one session's copies of the sockets.
type Listeners struct {
	Client, Peer, Local, EtcdClient, EtcdPeer net.Listener
}

// Listeners makes a session's copies.
func (s *Sockets) Listeners(limits Limits, log logrus.FieldLogger) (l Listeners, err error) {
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
	l = Listeners{
		Client: guard(s.client, limits.Client), Peer: guard(s.peer, limits.peer), Local: open(s.local),
		EtcdClient: guard(s.etcdClient, limits.etcd), EtcdPeer: guard(s.etcdPeer, limits.etcd),
	}
	return l, err
}

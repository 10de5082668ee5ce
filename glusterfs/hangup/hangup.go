// Package hangup ends the connections of this host's GlusterFS clients to peers that
// have gone silent.
package hangup

import (
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
	"github.com/bricklayer-storage/bricklayer/internal/proc"
)

// silentFor is how long a connection must have heard nothing to be ended. One to a
// brick that lives hears at least the answer to a keepalive every 2 s.
const silentFor = 3 * time.Second

// Clients says which processes are the pool's clients on this host, besides the runs of
// glfsheal that this daemon has started.
type Clients struct {
	// Volumes has the names of those whose mounts count.
	Volumes []string
	// SelfHeal is the id of this peer's self-heal daemon, or 0.
	SelfHeal int
}

// On ends clients' unanswered connections to some hosts. No volfile can, since a client's
// running timers keep their length. The client takes it for any other lost connection, and tries again.
func On(hosts []netip.Addr, clients Clients) error {
	pids, err := proc.PIDs()
	if err != nil {
		return err
	}
	var failure error
	for _, pid := range pids {
		if !clients.include(pid) {
			continue
		}
		if err := onProcess(pid, hosts, clients); err != nil && !proc.Ended(err) {
			failure = err
		}
	}
	return failure
}

func (c Clients) include(pid int) bool {
	s, err := proc.StatusOf(pid)
	switch {
	case err != nil || !s.OurUser:
		return false
	case s.Name == install.HealProgram:
		return s.Parent == os.Getpid()
	case s.Name != install.ClientProgram:
		return false
	case pid == c.SelfHeal:
		return true
	}
	args, _ := proc.ArgsOf(pid) // one that has ended has none
	// mount(8) joins a flag to its value.
	args = strings.FieldsFunc(strings.Join(args, "="), func(r rune) bool { return r == '=' })
	id, err := volfile.ParseID(args.Value("--volfile-id"))
	// In another network the same address may be another host, or be reached by another way.
	return err == nil && slices.Contains(c.Volumes, id.Volume) && proc.SharesNetwork(pid)
}

func onProcess(pid int, hosts []netip.Addr, clients Clients) error {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(pidfd)
	// The id may have passed to another process before the handle was opened.
	if !clients.include(pid) {
		return nil
	}
	open, err := proc.Descriptors(pid)
	if err != nil {
		return err
	}
	for fd, target := range open {
		if !strings.HasPrefix(target, "socket:") {
			continue
		}
		socket, err := unix.PidfdGetfd(pidfd, fd, 0)
		if errors.Is(err, unix.EBADF) {
			continue // closed since
		}
		if err != nil {
			return os.NewSyscallError("pidfd_getfd", err)
		}
		if unanswered(socket) && slices.Contains(hosts, farEnd(socket)) {
			// Without the first, what is unsent would still reach a brick that comes back.
			// Both fail only on a connection that has ended.
			_ = unix.SetsockoptLinger(socket, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
			_ = unix.Shutdown(socket, unix.SHUT_RDWR)
		}
		_ = unix.Close(socket)
	}
	return nil
}

// unanswered reports whether a socket is TCP, and has been asking in vain.
func unanswered(socket int) bool {
	info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || (info.Retransmits == 0 && info.Probes == 0) {
		return false
	}
	return info.State == unix.BPF_TCP_SYN_SENT || time.Duration(info.Last_ack_recv)*time.Millisecond >= silentFor
}

// farEnd is getpeername(2), but also for a socket that is still connecting.
func farEnd(socket int) netip.Addr {
	var raw [unix.SizeofSockaddrInet6]byte
	// The kernel refuses a buffer that is longer than the address.
	for _, form := range []struct{ size, from, to uint32 }{{unix.SizeofSockaddrInet6, 8, 24}, {unix.SizeofSockaddrInet4, 4, 8}} {
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.SOL_SOCKET, unix.SO_PEERNAME,
			uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&form.size)), 0)
		if errno == 0 {
			address, _ := netip.AddrFromSlice(raw[form.from:form.to])
			return address.Unmap()
		}
	}
	return netip.Addr{}
}

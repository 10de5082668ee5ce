package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

// Adopt finds this peer's bricks that have a process of their own, by brick id.
// Call it once, before starting any. It goes by what the kernel says of each
// process, and reads no PID file or socket.
//
// An adopted brick serves on its Port all along, so hand that out at once.
// Within 3 s of the volfile socket's return it also fetches its volfile,
// applies any changed options, and signs in again. If it is refused the
// volfile, it keeps its graph and still signs in.
func (r *Runner) Adopt() (map[uuid.UUID]*Brick, error) {
	bricks := map[uuid.UUID]*Brick{}
	err := r.scan(func(args arguments) (files, bool) {
		id, isMux, ok := args.server()
		return r.brickFiles(id), ok && !isMux && bricks[id] == nil
	}, func(p *Process, args arguments) {
		// Both values are as StartBrick wrote them.
		id, _, _ := args.server()
		port, _ := strconv.Atoi(args.value("--brick-port"))
		bricks[id] = &Brick{Process: p, ID: id, Path: args.value("--brick-name"), Port: port, Serializer: slices.Contains(args, serializerFlag)}
	})
	if err != nil {
		for _, b := range bricks {
			b.Release()
		}
		return nil, err
	}
	return bricks, nil
}

// arguments is a command line.
type arguments []string

func (a arguments) value(flag string) string {
	if i := slices.Index(a, flag); i >= 0 && i+1 < len(a) {
		return a[i+1]
	}
	return ""
}

// server reads the command line of a process that serves bricks. The id is that
// of its brick, or its own if it is a mux process.
func (a arguments) server() (id uuid.UUID, isMux, ok bool) {
	fetched, err := volfile.ParseID(a.value("--volfile-id"))
	return fetched.Brick, slices.Contains(a, muxFlag), err == nil && fetched.Kind == volfile.KindBrick
}

// scan calls found for each of this peer's processes that wanted accepts, and
// that has the PID file which wanted expects of it.
func (r *Runner) scan(wanted func(arguments) (files, bool), found func(*Process, arguments)) error {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return fmt.Errorf("list processes: %w", err)
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		p, args, err := r.inspect(pid, wanted)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ESRCH), errors.Is(err, fs.ErrPermission):
			// It has ended, or is hidden from us and so not ours.
		case err != nil:
			// To pass over it might give its brick a second process.
			return fmt.Errorf("inspect process %d: %w", pid, err)
		case p != nil:
			found(p, args)
		}
	}
	return nil
}

// inspect returns a handle if the process is a wanted one of this peer's.
func (r *Runner) inspect(pid int, wanted func(arguments) (files, bool)) (*Process, arguments, error) {
	if s, err := readStatus(pid); err != nil || !s.isGlusterFS() {
		return nil, nil, err
	}
	// With the handle opened first, all that is read below is either about
	// its process, or about a successor while the handle shows an ended one.
	pidfd, err := openPidfd(pid)
	if err != nil {
		return nil, nil, err
	}
	s, statusErr := readStatus(pid)
	cmdline, cmdlineErr := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err := errors.Join(statusErr, cmdlineErr); err != nil {
		return nil, nil, errors.Join(err, pidfd.Close())
	}
	if s.isGlusterFS() && s.zombie && s.parent == os.Getpid() {
		// It ended while the daemon was executing itself again.
		reap(pid, pidfd.Fd())
	}
	args := arguments(strings.Split(string(cmdline), "\x00"))
	f, ok := wanted(args)
	ours := slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasSuffix(arg, "-uuid="+r.config.PeerID.String())
	})
	if !ok || !ours || !s.isGlusterFS() || args.value("--pid-file") != f.pid {
		return nil, nil, pidfd.Close()
	}
	return watch(pid, pidfd, s.started, tailOf(args.value("--log-file"))), args, nil
}

// status is what /proc says of a process.
type status struct {
	name    string
	zombie  bool
	parent  int
	leader  bool
	ourUser bool
	started time.Time
}

// isGlusterFS leaves out other users' processes, whose command lines could be
// made up, and the short-lived forks of our own, which lead no session.
func (s status) isGlusterFS() bool {
	return (s.name == install.BrickProgram || s.name == install.ClientProgram) && s.leader && s.ourUser
}

func readStatus(pid int) (status, error) {
	dir := fmt.Sprintf("/proc/%d", pid)
	var owner unix.Stat_t
	if err := unix.Stat(dir, &owner); err != nil {
		return status{}, err
	}
	data, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return status{}, err
	}
	// The name is in parentheses, and may itself hold any character.
	text := string(data)
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	const stateField, parentField, sessionField, startField = 0, 1, 3, 19
	if open < 0 || end < open || len(fields) <= startField {
		return status{}, fmt.Errorf("cannot parse %s/stat", dir)
	}
	parent, parentErr := strconv.Atoi(fields[parentField])
	ticks, ticksErr := strconv.ParseInt(fields[startField], 10, 64)
	var uptime unix.Timespec
	if err := errors.Join(parentErr, ticksErr, unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)); err != nil {
		return status{}, err
	}
	const tick = 10 * time.Millisecond // USER_HZ is 100
	return status{
		name:    text[open+1 : end],
		zombie:  fields[stateField] == "Z",
		parent:  parent,
		leader:  fields[sessionField] == strconv.Itoa(pid),
		ourUser: int(owner.Uid) == os.Geteuid(),
		started: time.Now().Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano())),
	}, nil
}

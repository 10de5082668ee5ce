package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	procLookup  = 27
	procInodelk = 29

	lockAndWait, writeLock, unlock = 2, 1, 2
)

// WithDirectories runs change while no client or heal of a dispersed subvolume is
// changing a name in some directories of the brick. A brick remembers where names
// lead, so change must call lookUp for each that it makes or takes.
func (b BrickClient) WithDirectories(
	ctx context.Context, subvol string, dirs []uuid.UUID, change func(lookUp func(wire.Name) error) error,
) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Address)
	if err != nil {
		return fmt.Errorf("call brick %s: %w", b.Path, err)
	}
	defer conn.Close() // This frees the locks too.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := b.introduce(conn); err != nil {
		return fmt.Errorf("log in to brick %s: %w", b.Path, err)
	}
	s := fopSession{conn: conn, xid: 1}
	lock := func(dir uuid.UUID, kind int) error {
		args := encoder(dir[:]).int(lockAndWait).int(kind).int(kind).int(0).uint64(0).uint64(0).int(0).string("").string(subvol)
		return s.call(procInodelk, args.fopDict())
	}
	for _, dir := range inLockOrder(dirs) {
		if err := lock(dir, writeLock); err != nil {
			return fmt.Errorf("lock the directory %s: %w", dir, err)
		}
		defer func() { _ = lock(dir, unlock) }()
	}
	return change(func(name wire.Name) error {
		err := s.call(procLookup, encoder(slices.Concat(uuid.Nil[:], name.Directory[:])).int(0).string(string(name.Base)).fopDict())
		if err != nil && !errors.Is(err, brickErrno(syscall.ENOENT)) {
			return fmt.Errorf("look up %q: %w", name.Base, err)
		}
		return nil
	})
}

// inLockOrder puts the highest id first, as clients do (ec_lock_insert).
func inLockOrder(dirs []uuid.UUID) []uuid.UUID {
	return slices.Compact(slices.SortedFunc(slices.Values(dirs), func(a, b uuid.UUID) int { return bytes.Compare(b[:], a[:]) }))
}

// fopSession is a connection on which a brick has accepted the login.
type fopSession struct {
	conn net.Conn
	xid  uint32
}

// call passes over the brick's own calls, with which it asks for a lock back.
func (s *fopSession) call(procedure uint32, args encoder) error {
	s.xid++
	out := call{xid: s.xid, program: program{fileProgram, fileVersion}, procedure: procedure, args: args}
	if _, err := s.conn.Write(out.encode()); err != nil {
		return err
	}
	for {
		record, err := readRecord(s.conn, maxReplySize)
		if err != nil {
			return err
		} else if _, err := decodeCall(record); err == nil {
			continue
		}
		results, err := decodeReply(record, s.xid)
		if err != nil {
			return err
		} else if status, errno := results.int(), results.int(); status < 0 {
			return brickErrno(errno)
		}
		return results.err
	}
}

package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
)

const (
	procXattrop   = 33
	procFallocate = 44
)

// CheckSpace has the brick compare its free space with storage.reserve now, and
// reports whether it then refuses clients' writes. By itself it compares every 5 s,
// and before each fallocate. This one is on the root directory, so it always fails.
// An arbiter ignores it, and reports false.
func (b BrickClient) CheckSpace(ctx context.Context) (full bool, _ error) {
	const anonymousFD = ^uint64(1) // -2
	err := b.call(ctx, procFallocate, rootGFID().uint64(anonymousFD).uint32(0).uint64(0).uint64(0).fopDict())
	if errno := brickErrno(0); errors.As(err, &errno) {
		return syscall.Errno(errno) == syscall.ENOSPC, nil
	}
	return false, err
}

// IndexName has the brick enter a name in the entry-changes index of its root.
// It changes no attribute.
func (b BrickClient) IndexName(ctx context.Context, name string) error {
	return b.call(ctx, procXattrop, rootGFID().uint32(0).fopDict().fopDict("glusterfs.xattrop-entry-create", name))
}

// brickErrno is a brick's answer to an operation that failed.
type brickErrno syscall.Errno

func (e brickErrno) Error() string { return syscall.Errno(e).Error() }

func rootGFID() encoder {
	id := ondisk.RootGFID()
	return id[:]
}

// fopDict encodes the dictionary of file operations, from keys and string values in turn.
func (e encoder) fopDict(pairs ...string) encoder {
	const typeString = 5
	e = e.int(0).int(len(pairs) / 2).int(len(pairs) / 2)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		e = e.string(pairs[0] + "\x00").int(typeString).string(pairs[1] + "\x00")
	}
	return e
}

func (b BrickClient) call(ctx context.Context, procedure uint32, args encoder) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Address)
	if err != nil {
		return fmt.Errorf("call brick %s: %w", b.Path, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	if err := b.introduce(conn); err != nil {
		return fmt.Errorf("log in to brick %s: %w", b.Path, err)
	}
	results, err := roundTrip(conn, call{xid: 2, program: program{fileProgram, fileVersion}, procedure: procedure, args: args})
	if err != nil {
		return fmt.Errorf("call brick %s: %w", b.Path, err)
	}
	if status, errno := results.int(), results.int(); status < 0 {
		return fmt.Errorf("call brick %s: %w", b.Path, brickErrno(errno))
	}
	return results.err
}

package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	procRemoveDirectory = 6
	procRename          = 8
	procEntrylk         = 31

	// renameDomain is where the distribute translator locks the names of a directory
	// that it makes, renames or removes.
	renameDomain = "dht.entry.sync"
)

// Locker is a connection to a brick that holds locks as a mount would. The brick
// drops them when it is closed, or when the daemon ends.
type Locker struct{ fopSession }

// Hold connects to the brick.
func (b BrickClient) Hold(ctx context.Context) (*Locker, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Address)
	if err != nil {
		return nil, fmt.Errorf("call brick %s: %w", b.Path, err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := b.introduce(conn); err != nil {
		return nil, errors.Join(fmt.Errorf("log in to brick %s: %w", b.Path, err), conn.Close())
	}
	return &Locker{fopSession{conn: conn, xid: 1}}, nil
}

// Close drops the locks.
func (l *Locker) Close() error { return l.conn.Close() }

// TryName keeps clients from making, renaming or removing a directory of that
// name. It fails with EAGAIN if one is at it.
func (l *Locker) TryName(ctx context.Context, name wire.Name) error {
	const noWait, named = 2, 1
	args := encoder(name.Directory[:]).int(noWait).int(writeLock).uint64(named).string(string(name.Base)).string(renameDomain)
	return l.lock(ctx, procEntrylk, args)
}

// LockDirectory waits until no client and no heal of the named subvolume changes a
// directory, and keeps them from it.
func (l *Locker) LockDirectory(ctx context.Context, subvol string, dir uuid.UUID) error {
	const waitForEntries = 0
	// Replicas lock entries. Dispersed bricks lock the inode, as do replicas for its metadata.
	if err := l.lock(ctx, procEntrylk, encoder(dir[:]).int(waitForEntries).int(writeLock).uint64(0).string("").string(subvol)); err != nil {
		return err
	}
	return l.lock(ctx, procInodelk, inodeLock(subvol, dir, lockAndWait, 1, 0))
}

// TryBeside locks the one byte of a directory that LockDirectory leaves out. That too
// keeps dispersed heals from it, since they lock all. It fails with EAGAIN if one waits.
func (l *Locker) TryBeside(ctx context.Context, subvol string, dir uuid.UUID) error {
	const noWait = 1
	return l.lock(ctx, procInodelk, inodeLock(subvol, dir, noWait, 0, 1))
}

// inodeLock takes a length of 0 for all the rest.
func inodeLock(domain string, id uuid.UUID, command int, start, length uint64) encoder {
	const whence, pid, owner = 0, 0, ""
	return encoder(id[:]).int(command).int(writeLock).int(writeLock).
		int(whence).uint64(start).uint64(length).int(pid).string(owner).string(domain)
}

// RemoveDirectory removes an empty directory from this brick alone.
func (l *Locker) RemoveDirectory(ctx context.Context, name wire.Name) error {
	return l.do(ctx, procRemoveDirectory, encoder(name.Directory[:]).int(0).string(string(name.Base)))
}

// Rename renames on this brick alone.
func (l *Locker) Rename(ctx context.Context, from, to wire.Name) error {
	return l.do(ctx, procRename, append(encoder(from.Directory[:]), to.Directory[:]...).string(string(from.Base)).string(string(to.Base)))
}

// lock passes over a directory that the brick lacks, which nobody else can lock either.
func (l *Locker) lock(ctx context.Context, procedure uint32, args encoder) error {
	if err := l.do(ctx, procedure, args); !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.ESTALE) {
		return err
	}
	return nil
}

func (l *Locker) do(ctx context.Context, procedure uint32, args encoder) error {
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	err := l.call(procedure, args.fopDict())
	if errno := brickErrno(0); errors.As(err, &errno) {
		return syscall.Errno(errno)
	} else if err != nil {
		return errors.Join(ctx.Err(), err)
	}
	return nil
}

package rpc

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/google/uuid"
)

const procInodeLock = 29

// LockInode takes one of the locks with which GlusterFS's clients and heals take turns at a
// file, on this brick alone. It waits for one that has it. The lock goes with the
// connection that is returned, so a crash leaves none.
func (b BrickClient) LockInode(ctx context.Context, file uuid.UUID, domain string, shared bool) (_ io.Closer, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Address)
	if err != nil {
		return nil, fmt.Errorf("call brick %s: %w", b.Path, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = b.introduce(conn); err == nil {
		err = lockInode(conn, file, domain, shared)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("lock a file on brick %s: %w", b.Path, err)
	}
	return conn, nil
}

func lockInode(conn net.Conn, file uuid.UUID, domain string, shared bool) error {
	const setAndWait, forReading, forWriting = 2, 0, 1
	var kind uint32 = forWriting
	if shared {
		kind = forReading
	}
	whole := encoder{}.uint32(kind).uint32(0).uint64(0).uint64(0).uint32(0).string("")
	args := append(encoder(file[:]).uint32(setAndWait).uint32(kind), whole...).string(domain).fopDict()
	// A brick makes the removal of a file wait for every lock whose holder has no negative process id.
	// GlusterFS 11 reads only the third version of its credentials, and takes any other for process 0.
	const xid, glusterAuth, internalPID = 2, 390040, -4
	// User, group, flags, time and further groups are all zero.
	caller := encoder{}.int(internalPID).uint32(0).uint32(0).uint32(0).uint32(0).uint64(0).uint32(0).string("bricklayer")
	out := encoder{}.uint32(xid).int(typeCall).int(rpcVersion).uint32(fileProgram).uint32(fileVersion).uint32(procInodeLock).
		int(glusterAuth).string(string(caller)).noAuth()
	if _, err := conn.Write(frame(append(out, args...))); err != nil {
		return err
	}
	record, err := readRecord(conn, maxReplySize)
	if err != nil {
		return err
	}
	results, err := decodeReply(record, xid)
	if err != nil {
		return err
	}
	if status, errno := results.int(), results.int(); status < 0 {
		return brickErrno(errno)
	}
	return results.err
}

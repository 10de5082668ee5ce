package rpc

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"syscall"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

const (
	fileProgram, fileVersion = 1298437, 400

	procSetVolume   = 1
	procActiveLocks = 51
)

// BrickClient asks a running brick questions, over the protocol of its mounts.
type BrickClient struct {
	// Address is the host:port of the brick's process.
	Address, Path string
	// Slot names the connection, as a mount's translator would.
	Slot  string
	Login state.Login
}

// Locks lists the locks that applications hold on some files, without their paths.
func (b BrickClient) Locks(ctx context.Context, files []uuid.UUID) ([]wire.Lock, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := b.introduce(conn); err != nil {
		return nil, err
	}
	var locks []wire.Lock
	for i, file := range files {
		const noDict = -1
		out := call{xid: uint32(i + 2), program: program{fileProgram, fileVersion}, procedure: procActiveLocks}
		out.args = encoder(file[:]).int(0).int(noDict).int(0)
		results, err := roundTrip(conn, out)
		if err != nil {
			return nil, err
		}
		held, err := decodeLocks(file, results)
		if err != nil {
			return nil, fmt.Errorf("file %s: %w", file, err)
		}
		locks = append(locks, held...)
	}
	return locks, nil
}

func (b BrickClient) introduce(conn net.Conn) error {
	host, _ := os.Hostname() // it is only shown
	hello := dict{
		"remote-subvolume": b.Path, "username": b.Login.Username, "password": b.Login.Password,
		"fops-version": strconv.Itoa(fileProgram), "mgmt-version": strconv.Itoa(handshakeProgram), "process-name": "glusterd2",
		"process-uuid": fmt.Sprintf("%s%s-GRAPH_ID:0-PID:%d-HOST:%s-PC_NAME:%s-RECON_NO:-0",
			daemonContext, uuid.New(), os.Getpid(), host, b.Slot),
	}
	out := call{xid: 1, program: program{handshakeProgram, handshakeVersion}, procedure: procSetVolume}
	out.args = encoder{}.string(hello.encode())
	results, err := roundTrip(conn, out)
	if err != nil {
		return err
	}
	if status, _ := results.int(), results.int(); status < 0 {
		reply, _ := decodeDict(results.string()) // the refusal stands without its words
		return fmt.Errorf("%w: %s", ErrRefused, reply["ERROR"])
	}
	return results.err
}

// holderForm leaves out the parts of a client's name that differ from brick to brick.
func holderForm() *regexp.Regexp {
	return regexp.MustCompile(`CTX_ID:(.+?)-GRAPH_ID:.*-HOST:(.*)-PC_NAME:`)
}

func decodeLocks(file uuid.UUID, d *decoder) ([]wire.Lock, error) {
	count, errno := d.int(), syscall.Errno(d.uint32())
	switch {
	case count < 0 && (errno == syscall.ENOENT || errno == syscall.ESTALE), count == 0:
		return nil, d.err
	case count < 0:
		return nil, errno
	}
	d.take(8) // the size and count of a dict
	if pairs := d.uint32(); pairs != 0 {
		return nil, errMalformed
	}
	var locks []wire.Lock
	for form := holderForm(); d.uint32() != 0; {
		d.take(8) // type and whence
		lock := wire.Lock{ID: wire.LockID{File: file, Start: d.uint64(), Length: d.uint64()}, PID: d.int()}
		owner, client := d.string(), d.string()
		d.uint32() // flags
		lock.Host = client
		if m := form.FindStringSubmatch(client); m != nil {
			client, lock.Host = m[1], m[2]
		}
		lock.ID.Owner = fmt.Sprintf("%s/%x", client, owner)
		locks = append(locks, lock)
	}
	return locks, d.err
}

package rpc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

const (
	lastFragment = 1 << 31
	// maxFragments ends a record that is made of endless empty fragments.
	maxFragments = 1024

	typeCall   = 0
	typeReply  = 1
	rpcVersion = 2
	// glusterCredentials is the flavor with which GlusterFS begins a connection.
	glusterCredentials = 390039

	// The ways in which an accepted call can end.
	statusSuccess     = 0
	statusNoProgram   = 1
	statusNoProcedure = 3
	statusGarbage     = 4
)

// StartsRecord reports whether a connection that begins with this byte speaks
// RPC. Neither HTTP nor TLS can begin so: it is the top of a record mark.
func StartsRecord(first byte) bool { return first == 0x80 || first == 0 }

// readRecord joins the fragments of one record of at most limit bytes. Memory
// grows with the bytes that arrive, not with the length that is claimed.
func readRecord(r io.Reader, limit int) ([]byte, error) {
	var record bytes.Buffer
	for range maxFragments {
		var mark uint32
		if err := binary.Read(r, binary.BigEndian, &mark); err != nil {
			return nil, err
		}
		length := int64(mark &^ lastFragment)
		if length > int64(limit-record.Len()) {
			return nil, fmt.Errorf("%w: the record exceeds %d bytes", errMalformed, limit)
		}
		if _, err := io.CopyN(&record, r, length); err != nil {
			return nil, err
		}
		if mark&lastFragment != 0 {
			return record.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("%w: the record exceeds %d fragments", errMalformed, maxFragments)
}

func frame(record []byte) []byte {
	return append(encoder{}.uint32(lastFragment|uint32(len(record))), record...)
}

type program struct{ number, version uint32 }

type call struct {
	xid       uint32
	program   program
	procedure uint32
	args      []byte
	// grouped is set if the credentials name a group.
	grouped bool
}

func (c call) encode() []byte {
	e := encoder{}.uint32(c.xid).int(typeCall).int(rpcVersion).
		uint32(c.program.number).uint32(c.program.version).uint32(c.procedure)
	return frame(append(e.noAuth().noAuth(), c.args...))
}

func decodeCall(record []byte) (call, error) {
	d := decoder{rest: record}
	c := call{xid: d.uint32()}
	kind, version := d.int(), d.int()
	c.program = program{number: d.uint32(), version: d.uint32()}
	c.procedure = d.uint32()
	// The credentials prove nothing.
	if flavor, body := d.uint32(), (decoder{rest: []byte(d.string())}); flavor == glusterCredentials {
		body.take(3 * 4) // the process, user and group
		c.grouped = body.uint32() > 0
	}
	d.skipAuth()
	if d.err != nil || kind != typeCall || version != rpcVersion {
		return call{}, errMalformed
	}
	c.args = d.rest
	return c, nil
}

func encodeReply(xid uint32, status int, results []byte) []byte {
	const accepted = 0
	e := encoder{}.uint32(xid).int(typeReply).int(accepted).noAuth().int(status)
	return frame(append(e, results...))
}

// decodeReply returns the results of the call xid.
func decodeReply(record []byte, xid uint32) (*decoder, error) {
	d := &decoder{rest: record}
	if d.uint32() != xid || d.int() != typeReply {
		return nil, errMalformed
	}
	if denied := d.int(); denied != 0 {
		return nil, fmt.Errorf("the call was denied with status %d", d.int())
	}
	d.skipAuth()
	if status := d.int(); status != statusSuccess {
		return nil, fmt.Errorf("the call was refused with status %d", status)
	}
	return d, d.err
}

func (e encoder) noAuth() encoder { return e.int(0).string("") }

func (d *decoder) skipAuth() {
	d.uint32()
	d.string()
}

package rpc

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
)

var errMalformed = errors.New("malformed message")

// encoder builds XDR (RFC 4506). Its methods work like append.
type encoder []byte

func (e encoder) uint32(v uint32) encoder { return binary.BigEndian.AppendUint32(e, v) }
func (e encoder) uint64(v uint64) encoder { return binary.BigEndian.AppendUint64(e, v) }
func (e encoder) int(v int) encoder       { return e.uint32(uint32(v)) }

// string encodes a string or variable-length opaque data, which look alike.
func (e encoder) string(s string) encoder {
	e = append(e.int(len(s)), s...)
	return append(e, make([]byte, padding(len(s)))...)
}

func padding(n int) int { return -n & 3 }

// decoder reads XDR. After the first fault err is set and every read gives a
// zero value. A length is believed only as far as the bytes are there.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) take(n uint32) []byte {
	if d.err != nil || uint64(n) > uint64(len(d.rest)) {
		d.err = errMalformed
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) uint32() uint32 {
	b := d.take(4)
	if d.err != nil {
		return 0
	}
	return binary.BigEndian.Uint32(b)
}

func (d *decoder) uint64() uint64 { return uint64(d.uint32())<<32 | uint64(d.uint32()) }
func (d *decoder) int() int       { return int(int32(d.uint32())) }

func (d *decoder) string() string {
	b := d.take(d.uint32())
	d.take(uint32(padding(len(b))))
	return string(b)
}

// dict is GlusterFS's dictionary. All values travel as C strings, numbers too.
type dict map[string]string

func (m dict) encode() string {
	e := encoder{}.int(len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		e = append(e.int(len(key)).int(len(m[key])+1), key+"\x00"+m[key]+"\x00"...)
	}
	return string(e)
}

func decodeDict(s string) (dict, error) {
	m := dict{}
	if s == "" {
		return m, nil
	}
	d := decoder{rest: []byte(s)}
	for n := d.uint32(); n > 0 && d.err == nil; n-- {
		keyLength, valueLength := d.uint32(), d.uint32()
		key := string(d.take(keyLength))
		d.take(1)
		m[key] = strings.TrimSuffix(string(d.take(valueLength)), "\x00")
	}
	return m, d.err
}

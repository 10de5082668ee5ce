package xlator

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
)

// image is a shared library as the dynamic loader would lay it out at address
// 0. A read outside it gives zero and sets err, which stays.
type image struct {
	order    binary.ByteOrder
	segments []segment
	symbols  map[string]uint64
	// pointers holds, by address, what relocation writes there. The file
	// itself may hold zero in such a place.
	pointers map[uint64]uint64
	err      error
}

type segment struct {
	address uint64
	data    []byte
	// size exceeds len(data) by the zeros that the loader adds.
	size     uint64
	writable bool
}

func readImage(file string) (*image, error) {
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	m, err := newImage(raw)
	if err != nil {
		return nil, fmt.Errorf("read the library %s: %w", file, err)
	}
	return m, nil
}

func newImage(raw []byte) (*image, error) {
	f, err := elf.NewFile(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	if f.Class != elf.ELFCLASS64 {
		return nil, errors.New("it is not a 64-bit library")
	}
	m := &image{order: f.ByteOrder, symbols: map[string]uint64{}, pointers: map[uint64]uint64{}}
	for _, p := range f.Progs {
		if p.Type != elf.PT_LOAD {
			continue
		}
		if p.Off > uint64(len(raw)) || p.Filesz > uint64(len(raw))-p.Off {
			return nil, errors.New("it is cut short")
		}
		m.segments = append(m.segments, segment{
			address: p.Vaddr, data: raw[p.Off : p.Off+p.Filesz], size: p.Memsz, writable: p.Flags&elf.PF_W != 0,
		})
	}
	symbols, err := f.DynamicSymbols()
	if err != nil {
		return nil, err
	}
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF {
			m.symbols[s.Name] = s.Value
		}
	}
	for _, section := range f.Sections {
		if section.Type != elf.SHT_RELA { //nolint:misspell // ELF spells it so
			continue
		}
		entries, err := section.Data()
		if err != nil {
			return nil, err
		}
		if err := m.relocate(f.Machine, entries, symbols); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// relocate notes the two kinds of relocation that fill a pointer in data.
// Packed (RELR) relocations need nothing: their values are in the file.
func (m *image) relocate(machine elf.Machine, entries []byte, symbols []elf.Symbol) error {
	var relative, absolute uint32
	switch machine {
	case elf.EM_X86_64:
		relative, absolute = uint32(elf.R_X86_64_RELATIVE), uint32(elf.R_X86_64_64)
	case elf.EM_AARCH64:
		relative, absolute = uint32(elf.R_AARCH64_RELATIVE), uint32(elf.R_AARCH64_ABS64)
	default:
		return fmt.Errorf("it is built for %s, and only amd64 and arm64 can be read", machine)
	}
	const relaSize = 24
	for ; len(entries) >= relaSize; entries = entries[relaSize:] {
		address, info, addend := m.order.Uint64(entries), m.order.Uint64(entries[8:]), m.order.Uint64(entries[16:])
		// debug/elf leaves out symbol 0.
		switch kind, n := elf.R_TYPE64(info), int(elf.R_SYM64(info)); {
		case kind == relative:
			m.pointers[address] = addend
		case kind == absolute && n >= 1 && n <= len(symbols):
			m.pointers[address] = symbols[n-1].Value + addend
		}
	}
	return nil
}

func (m *image) inZeros(address uint64) bool {
	return slices.ContainsFunc(m.segments, func(s segment) bool {
		return address >= s.address+uint64(len(s.data)) && address < s.address+s.size
	})
}

// from returns the bytes from an address on, which are at least n.
func (m *image) from(address uint64, n int) []byte {
	for _, s := range m.segments {
		if offset := address - s.address; address >= s.address && offset < uint64(len(s.data)) && len(s.data[offset:]) >= n {
			return s.data[offset:]
		}
	}
	if m.err == nil {
		m.err = fmt.Errorf("it points to %#x, which is outside it", address)
	}
	return make([]byte, n)
}

func (m *image) uint32(address uint64) uint32 { return m.order.Uint32(m.from(address, 4)) }

func (m *image) float64(address uint64) float64 {
	return math.Float64frombits(m.order.Uint64(m.from(address, 8)))
}

func (m *image) pointer(address uint64) uint64 {
	if target, ok := m.pointers[address]; ok {
		return target
	}
	return m.order.Uint64(m.from(address, pointerSize))
}

// string follows a char pointer, and takes NULL for empty.
func (m *image) string(address uint64) string {
	target := m.pointer(address)
	if target == 0 {
		return ""
	}
	text, _, _ := bytes.Cut(m.from(target, 1), []byte{0})
	return string(text)
}

// strings reads an array of up to n char pointers, as far as the first NULL.
func (m *image) strings(address uint64, n int) []string {
	var list []string
	for ; len(list) < n && m.pointer(address) != 0; address += pointerSize {
		list = append(list, m.string(address))
	}
	return list
}

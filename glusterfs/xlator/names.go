package xlator

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// StockName ties a name of stock "gluster volume set" to one option. A name
// that sets several options has an entry for each.
type StockName struct {
	Name string
	// Kind is the translator, such as "cluster/replicate".
	Kind string
	// Option starts with "!" where glusterd does more than pass the value on.
	Option string
}

// The layout of glusterd's struct volopt_map_entry on 64-bit machines.
const (
	nameSize     = 64
	atNameKind   = 8
	atNameOption = 16
)

// ReadStockNames returns the table of names in glusterd's library.
func ReadStockNames(file string) ([]StockName, error) {
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	names, err := parseStockNames(raw)
	if err != nil {
		return nil, fmt.Errorf("read the option names of %s: %w", file, err)
	}
	return names, nil
}

func parseStockNames(raw []byte) ([]StockName, error) {
	m, err := newImage(raw)
	if err != nil {
		return nil, err
	}
	// The table has no symbol, so it is found by its first entry.
	at, ok := m.findStrings("cluster.lookup-unhashed", "cluster/distribute")
	if !ok {
		return nil, errors.New("it has no table of names that this version knows")
	}
	var names []StockName
	for ; m.pointer(at) != 0; at += nameSize {
		n := StockName{Name: m.string(at), Kind: m.string(at + atNameKind), Option: m.string(at + atNameOption)}
		if n.Option == "" {
			n.Option = n.Name[strings.LastIndexByte(n.Name, '.')+1:]
		}
		names = append(names, n)
	}
	return names, m.err
}

// findStrings finds two adjacent char pointers by their texts.
func (m *image) findStrings(first, second string) (address uint64, ok bool) {
	// Most words of a library are not pointers, and lead outside it.
	defer func() { m.err = nil }()
	pointsTo := func(at uint64, text string) bool {
		target := m.from(m.pointer(at), len(text)+1)
		return string(target[:len(text)]) == text && target[len(text)] == 0
	}
	for _, s := range m.segments {
		if !s.writable {
			continue
		}
		for at := s.address &^ (pointerSize - 1); at < s.address+uint64(len(s.data)); at += pointerSize {
			if m.pointer(at) != 0 && pointsTo(at, first) && pointsTo(at+pointerSize, second) {
				return at, true
			}
		}
	}
	return 0, false
}

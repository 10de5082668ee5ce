// Package xlator reads the option tables of GlusterFS's translators from their
// library files. It loads and runs none of their code.
package xlator

import (
	"errors"
	"fmt"
)

// Type is GlusterFS's volume_option_type_t.
type Type uint32

// The types, in GlusterFS's order.
const (
	Any Type = iota
	String
	Int
	Size
	Percent
	PercentOrSize
	Bool
	Translator
	Path
	Time
	Double
	Address
	AddressList
	PriorityList
	SizeList
	ClientAddresses
)

// Level says how much care an option takes.
type Level uint32

// The levels, in GlusterFS's order.
const (
	Advanced Level = iota
	Basic
	Experimental
	Deprecated
)

// Option is one entry of a translator's table.
type Option struct {
	// Keys are the names that the translator looks for. There is at least one.
	Keys []string
	Type Type
	// Min and Max bound a number. Each counts only if its Has field is set.
	Min, Max       float64
	HasMin, HasMax bool
	// Values, unless empty, are the patterns of which a String must match one.
	Values      []string
	Default     string
	Description string
	Level       Level
	// Settable marks an option that is meant for operators.
	Settable bool
	// NeedsForce and NeverReset restrict a reset.
	NeedsForce, NeverReset bool
}

// What every Layout has in common.
const (
	pointerSize = 8

	entrySize     = 1152
	atType        = 32
	atMin         = 40
	atMax         = 48
	atValues      = 56
	atDefault     = 568
	atDescription = 576
	atLevel       = 1144
	maxKeys       = 4
	maxValues     = 64

	validateBoth = 0
	validateMin  = 1
	validateMax  = 2

	flagSettable   = 1 << 0
	flagForce      = 1 << 3
	flagNeverReset = 1 << 4
)

// Read returns the option table of a translator's or a transport's library.
func (l Layout) Read(file string) ([]Option, error) {
	m, err := readImage(file)
	if err != nil {
		return nil, err
	}
	options, err := l.parse(m)
	if err != nil {
		return nil, fmt.Errorf("read the options of %s: %w", file, err)
	}
	return options, nil
}

func (l Layout) parse(m *image) ([]Option, error) {
	// A transport exports its table, and a translator a structure that points to it.
	table, isTransport := m.symbols["options"]
	if api, ok := m.symbols["xlator_api"]; ok {
		table = m.pointer(api + l.apiOptions)
	} else if !isTransport {
		return nil, errors.New("it is not a translator")
	}
	// A table with no entries is all zeros, and so may take no room in the file.
	if table == 0 || m.inZeros(table) {
		return nil, m.err
	}
	var options []Option
	for at := table; m.pointer(at) != 0; at += entrySize {
		o := l.option(m, at)
		if o.Type > ClientAddresses || o.Level > Deprecated {
			return nil, errUnknownLayout
		}
		options = append(options, o)
	}
	return options, m.err
}

func (l Layout) option(m *image, at uint64) Option {
	flags := m.uint32(at + l.atFlags)
	o := Option{
		Keys: m.strings(at, maxKeys), Type: Type(m.uint32(at + atType)),
		Min: m.float64(at + atMin), Max: m.float64(at + atMax), Values: m.strings(at+atValues, maxValues),
		Default: m.string(at + atDefault), Description: m.string(at + atDescription), Level: Level(m.uint32(at + atLevel)),
		Settable: flags&flagSettable != 0, NeedsForce: flags&flagForce != 0, NeverReset: flags&flagNeverReset != 0,
	}
	if validate := m.uint32(at + l.atValidate); validate != validateBoth || o.Min != 0 || o.Max != 0 {
		o.HasMin, o.HasMax = validate != validateMax, validate != validateMin
	}
	return o
}

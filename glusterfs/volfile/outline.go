package volfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Outline holds the options of each kind of translator in each graph of a volume.
type Outline map[Graph]map[string]options

// OutlineOf reads back the volfiles that the volume's first subvolume would
// get, so it cannot disagree with them. It fails if they cannot be made.
func OutlineOf(v state.Volume) (Outline, error) {
	subvol := v.Subvols[0]
	subvol.Name, subvol.Slots = "subvol", slices.Clone(subvol.Slots)
	l := Layout{Format: state.Format, Volume: state.Volume{
		Name: "outline", Subvols: []state.Subvol{subvol}, Options: v.Options, Login: state.Login{Username: "u", Password: "p"},
	}}
	for i := range subvol.Slots {
		slot := &subvol.Slots[i]
		slot.Name, slot.ID = fmt.Sprint("slot-", i), uuid.UUID{byte(i), byte(i >> 8)}
		l.Bricks = append(l.Bricks, state.Brick{BrickRef: slot.BrickRef, Host: "host", Path: "/brick"})
	}
	makers := map[Graph]func(Layout) (string, error){
		ClientGraph: Client,
		BrickGraph:  func(l Layout) (string, error) { return Brick(l.Volume, l.Bricks[0], false) },
	}
	if subvol.Redundant() {
		makers[HealGraph] = SelfHeal
	}
	outline := Outline{}
	for which, text := range makers {
		made, err := text(l)
		if err != nil {
			return nil, err
		}
		outline[which] = readOptions(made)
	}
	return outline, nil
}

func readOptions(text string) map[string]options {
	byKind := map[string]options{}
	var current options
	var name string
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); {
		case len(words) == 2 && words[0] == "volume":
			name = words[1]
		case strings.HasSuffix(name, pagesSuffix), strings.HasSuffix(name, barrierSuffix):
			// A volume's options do not go to these.
		case len(words) == 2 && words[0] == "type":
			current = options{}
			byKind[words[1]] = current
		case len(words) == 3 && words[0] == "option":
			current[words[1]] = words[2]
		}
	}
	return byKind
}

// Has reports whether a graph that takes the option has its translator.
func (o Outline) Has(k Key) bool {
	return slices.ContainsFunc(k.Graphs(), func(g Graph) bool { return o[g][k.Kind] != nil })
}

// Value is what the first graph that takes the option says of it, or empty if
// that leaves it to the translator.
func (o Outline) Value(k Key) string {
	switch {
	case k.Toggles() && o.Has(k):
		return On
	case k.Toggles():
		return Off
	}
	opts := o[k.Graphs()[0]][k.Kind]
	return opts[k.word(opts)]
}

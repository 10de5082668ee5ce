package volfile

import (
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// Kind says which process a volfile is for.
type Kind int

// The kinds of volfile that a process can fetch. Only KindClient is free of
// credentials.
const (
	KindClient Kind = iota + 1
	KindTrustedClient
	KindBrick
	KindFirstSubvolume
)

const (
	trustedPrefix = "trusted/"
	firstPrefix   = "first/"
	brickPrefix   = "brick."
	maxNameLength = 255
)

// ID names a volfile. IDs are comparable.
type ID struct {
	Kind Kind
	// Volume is the volume's name, for all but KindBrick.
	Volume string
	// Brick is the brick's id, for KindBrick.
	Brick uuid.UUID
}

// ClientID names the text that Client makes.
func ClientID(volume string) ID { return ID{Kind: KindClient, Volume: volume} }

// TrustedClientID names the text that TrustedClient makes.
func TrustedClientID(volume string) ID { return ID{Kind: KindTrustedClient, Volume: volume} }

// FirstSubvolumeID names the text that FirstSubvolume makes.
func FirstSubvolumeID(volume string) ID { return ID{Kind: KindFirstSubvolume, Volume: volume} }

// BrickID names the text that Brick makes.
func BrickID(brick uuid.UUID) ID { return ID{Kind: KindBrick, Brick: brick} }

// String is the form that a process takes as --volfile-id.
func (id ID) String() string {
	switch id.Kind {
	case KindBrick:
		return brickPrefix + id.Brick.String()
	case KindTrustedClient:
		return trustedPrefix + id.Volume
	case KindFirstSubvolume:
		return firstPrefix + id.Volume
	default:
		return id.Volume
	}
}

// ParseID reads an id as a process sends it. A mount may put a slash before
// the volume's name, and ".tcp" after it.
func ParseID(s string) (ID, error) {
	if rest, ok := strings.CutPrefix(s, brickPrefix); ok {
		if brick, err := uuid.Parse(rest); err == nil {
			return BrickID(brick), nil
		}
	}
	id := ClientID(strings.TrimPrefix(s, "/"))
	if rest, ok := strings.CutPrefix(s, trustedPrefix); ok {
		id = TrustedClientID(rest)
	} else if rest, ok := strings.CutPrefix(s, firstPrefix); ok {
		id = FirstSubvolumeID(rest)
	}
	id.Volume = strings.TrimSuffix(id.Volume, ".tcp")
	if id.Volume == "" || len(id.Volume) > maxNameLength || strings.ContainsFunc(id.Volume, foreignToNames) {
		return ID{}, fmt.Errorf("%.80q does not name a volfile", s)
	}
	return id, nil
}

func foreignToNames(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

package glfsheal

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// View is one of the ways to list a volume's heal state.
type View string

// The views.
const (
	// Pending lists all that waits to be healed.
	Pending View = ""
	// Summary gives counts alone.
	Summary View = "info-summary"
	// SplitBrain lists what has no good copy. Only replicas have that view.
	SplitBrain View = "split-brain-info"
)

// Unknown is the count of a brick that cannot be reached.
const Unknown = -1

// Brick is the heal state of one brick.
type Brick struct {
	// Status is "Connected", or why the brick was not read.
	Status string
	// Entries counts what the view covers, and Summary divides it up further.
	Entries, Pending, InSplitBrain, Healing int
	// Files have a path or an id, but not both: see Identify.
	Files []wire.File
}

// Info returns the state of each brick. It reads glfsheal's text, since one
// control character in a file's name makes it print no XML at all.
func (t Client) Info(ctx context.Context, view View) ([]Brick, error) {
	var args []string
	if view != Pending {
		args = []string{string(view)}
	}
	out, err := t.run(ctx, args...)
	bricks, parseErr := parseListing(string(out), t.Bricks, view)
	if parseErr != nil && err != nil {
		return nil, failure(out, err)
	}
	return bricks, parseErr
}

func parseListing(text string, names []string, view View) ([]Brick, error) {
	bricks := make([]Brick, len(names))
	text = "\n" + text
	for i := len(names) - 1; i >= 0; i-- {
		heading := "\nBrick " + names[i] + "\n"
		start := strings.LastIndex(text, heading)
		status := strings.LastIndex(text, "\nStatus: ")
		if start < 0 || status < start {
			return nil, fmt.Errorf("%s gave no status for brick %s", install.HealProgram, names[i])
		}
		bricks[i] = parseCounts(text[status+1:])
		bricks[i].Files = parseFiles(text[start+len(heading)-1:status], view)
		text = text[:start]
	}
	return bricks, nil
}

func parseCounts(text string) Brick {
	b := Brick{Entries: Unknown}
	for line := range strings.SplitSeq(text, "\n") {
		label, value, _ := strings.Cut(line, ": ")
		n, err := strconv.Atoi(value)
		if err != nil {
			n = Unknown
		}
		switch label {
		case "Status":
			b.Status = value
		case "Number of entries", "Total Number of entries":
			b.Entries = n
		case "Number of entries in heal pending":
			b.Pending = n
		case "Number of entries possibly healing":
			b.Healing = n
		case "Number of entries in split-brain":
			// It is the only count of its own view, and follows the total in a summary.
			b.InSplitBrain = n
			if b.Entries == Unknown {
				b.Entries = n
			}
		}
	}
	return b
}

// parseFiles takes a line that starts no entry for more of the name before it.
func parseFiles(text string, view View) []wire.File {
	var entries []string
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "/") || strings.HasPrefix(line, "<gfid:") || uuid.Validate(line) == nil {
			entries = append(entries, line)
		} else if len(entries) > 0 {
			entries[len(entries)-1] += "\n" + line
		}
	}
	var files []wire.File
	for _, entry := range entries {
		if view == Pending {
			entry = withoutRemark(strings.TrimRight(entry, "\n"))
		}
		if gfid, err := uuid.Parse(strings.TrimSuffix(strings.TrimPrefix(entry, "<gfid:"), ">")); err == nil && entry[0] != '/' {
			files = append(files, wire.File{GFID: gfid})
		} else {
			files = append(files, wire.File{Path: []byte(entry)})
		}
	}
	return files
}

func withoutRemark(entry string) string {
	for _, remark := range []string{" - Is in split-brain", " - Possibly undergoing heal", " "} {
		if name, ok := strings.CutSuffix(entry, remark); ok {
			return name
		}
	}
	return entry
}

package process

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// logTail is the part of a log that one process wrote.
type logTail struct {
	path   string
	offset int64
}

// tailOf returns the part of a log that is yet to be written.
func tailOf(path string) logTail {
	info, err := os.Stat(path)
	if err != nil {
		return logTail{path: path}
	}
	return logTail{path: path, offset: info.Size()}
}

// ending adds to the news of a process's end what its log says, and where that is.
func (t logTail) ending(news string) error {
	if line := t.cause(); line != "" {
		news += ": " + line
	}
	return fmt.Errorf("%s (see %s)", news, t.path)
}

// cause returns the line that best explains the end of the process, or "".
func (t logTail) cause() string {
	const window = 64 << 10
	file, err := os.Open(t.path)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	from := t.offset
	if from > info.Size() {
		from = 0 // the log was rotated
	}
	text, _ := io.ReadAll(io.NewSectionReader(file, max(from, info.Size()-window), window))
	return causeIn(string(text), time.Now())
}

// maxLine is how many bytes of a log's line are quoted.
const maxLine = 400

// causeIn picks the cause of an exit at the time now from a log. A failure
// is logged first where it arises and then by each layer above, so the first
// of the last few seconds' errors says the most. A crash does not take its place:
// a brick that has refused to start sometimes crashes while it cleans up.
func causeIn(log string, now time.Time) string {
	const recent = 15 * time.Second
	entry := regexp.MustCompile(`^\[(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[^\]]*\] ([A-Z]) (?:\[[^\]]*\] )*(?:\d+-)?(.*)`)
	var first, bare string
	structured := false
	for line := range strings.Lines(log) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "signal received:") {
			if first != "" {
				line += ", after " + clip(first)
			}
			return "crashed, " + line
		}
		match := entry.FindStringSubmatch(line)
		if match == nil {
			if bare == "" {
				bare = line
			}
			continue
		}
		structured = true
		at, err := time.Parse(time.DateTime, match[1])
		// M is an emergency: a failed disk check, say.
		if first == "" && err == nil && now.Sub(at) < recent && strings.ContainsAny(match[2], "ECAM") && !routine(match[3]) {
			first = match[3]
		}
	}
	if !structured {
		first = bare // it failed before it opened its log, and wrote to stderr
	}
	return clip(first)
}

// routine reports whether a healthy mux process logs this error as its bricks
// come and go. Where one is fatal, the next line says more.
func routine(message string) bool {
	return slices.ContainsFunc([]string{
		"failed to get the 'volume file' from server", "failed to get volfile checksum", "never-valid", "validate options failed",
	}, func(text string) bool { return strings.Contains(message, text) })
}

func clip(line string) string { return strings.ToValidUTF8(line[:min(len(line), maxLine)], "") }

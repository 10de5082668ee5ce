package process

import (
	"io"
	"os"
	"regexp"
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
	return tellingLine(string(text), time.Now())
}

// maxLine is how many bytes of a log's line are quoted.
const maxLine = 400

// tellingLine picks the cause of an exit at the time now from a log. A failure
// is logged first where it arises and then by each layer above, so the first
// of the last few seconds' errors says the most. A crash does not take its place:
// a brick that has refused to start sometimes crashes while it cleans up.
func tellingLine(log string, now time.Time) string {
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
		if first == "" && err == nil && now.Sub(at) < recent && strings.ContainsAny(match[2], "ECAM") {
			first = match[3]
		}
	}
	if !structured {
		first = bare // it failed before it opened its log, and wrote to stderr
	}
	return clip(first)
}

func clip(line string) string { return strings.ToValidUTF8(line[:min(len(line), maxLine)], "") }

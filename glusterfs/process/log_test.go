package process

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheEndOfAProcessIsExplainedFromItsLog(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	entry := func(age time.Duration, level, text string) string {
		return now.Add(-age).Format("[2006-01-02 15:04:05.000000 -0700] ") + level + " [MSGID: 1] [file.c:1:init] 0-" + text + "\n"
	}
	const (
		cause   = "data-posix: the disk is another volume's"
		report  = "pending frames:\nframe : type(0) op(0)\nsignal received: 11\ntime of crash: \n"
		crashed = "crashed, signal received: 11"
	)
	started, old := entry(time.Hour, "I", "main: started"), entry(time.Minute, "E", "data-server: a client left")
	failure := entry(time.Second, "E", cause) + entry(time.Second, "E", "graph: init failed") + entry(0, "W", ": shutting down")
	routine := entry(2*time.Second, "E", "mgmt: failed to get volfile checksum") +
		entry(2*time.Second, "E", "glusterfs: failed to get the 'volume file' from server")
	long := entry(0, "E", strings.Repeat("x", maxLine-1)+"é")

	for name, c := range map[string]struct{ log, want string }{
		"no log":                        {"", ""},
		"no recent error":               {started + old, ""},
		"the first recent error":        {started + old + failure, cause},
		"routine errors":                {routine + report, crashed},
		"an error after routine ones":   {routine + failure, cause},
		"an emergency":                  {started + entry(0, "M", cause), cause},
		"a failure before the log":      {"\nunknown option\ntry --help\n", "unknown option"},
		"a crash":                       {started + old + report, crashed},
		"a crash before the log":        {report, crashed},
		"a crash on the way out":        {started + failure + report, crashed + ", after " + cause},
		"errors that follow a crash":    {started + report + failure, crashed},
		"a long error":                  {long, strings.Repeat("x", maxLine-1)},
		"a long error and then a crash": {long + report, crashed + ", after " + strings.Repeat("x", maxLine-1)},
	} {
		assert.Equal(t, c.want, causeIn(c.log, now), name)
	}
}

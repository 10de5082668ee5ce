package pool

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// A report of the race detector begins with raceSign, and ends before raceRule.
const (
	raceSign = "WARNING: DATA RACE"
	raceRule = "=================="
)

// reportedRaces returns the first report of each file in a pool's logs that has
// any. An exit status would not do: a daemon that is killed, or executes itself
// again, never gives the one that tells of a race.
func reportedRaces(logs fs.FS) error {
	var errs []error
	for _, name := range []string{path.Base(host.RacePrefix) + ".*", path.Base(host.ConsolePath)} {
		files, err := fs.Glob(logs, "*/*/"+name)
		errs = append(errs, err)
		for _, file := range files {
			text, err := fs.ReadFile(logs, file)
			errs = append(errs, err)
			if _, rest, found := strings.Cut(string(text), raceSign); found {
				report, _, _ := strings.Cut(rest, raceRule)
				errs = append(errs, fmt.Errorf("%s reports a data race (1 of %d):%s", file, 1+strings.Count(rest, raceSign), report))
			}
		}
	}
	return errors.Join(errs...)
}

package install

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Release is a version of GlusterFS, such as 11.1. It is empty if it is not known.
type Release string

// ReleaseAt returns the release whose translators are in a directory.
func ReleaseAt(translatorDir string) Release {
	return Release(filepath.Base(filepath.Dir(translatorDir)))
}

// ReleaseOf tells a running process's release by the translators that it has loaded.
func ReleaseOf(pid int) Release {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return ""
	}
	mappings, _ := p.ProcMaps() // Then it is not known.
	translator := regexp.MustCompile(`/glusterfs/([^/]+)/xlator/`)
	for _, m := range mappings {
		if found := translator.FindStringSubmatch(m.Pathname); found != nil {
			return Release(found[1])
		}
	}
	return ""
}

// Major is the number before the first dot.
func (r Release) Major() string {
	major, _, _ := strings.Cut(string(r), ".")
	return major
}

// Caution says why the release is not to be relied on, or is empty. The pool
// depends on details of GlusterFS that only its major releases change.
func (r Release) Caution() string {
	major, rest, _ := strings.Cut(string(r), ".")
	minor, _ := strconv.Atoi(rest) // What is no number counts as 0.
	if major == "10" && minor >= 3 || major == "11" && minor >= 1 {
		return ""
	}
	return fmt.Sprintf("GlusterFS %s is not a release that Bricklayer knows; it knows 10 from 10.3 on, and 11 from 11.1 on", r)
}

package command

import (
	"path/filepath"
	"slices"
	"strings"
)

// SystemPath lists the folders in which packages install programs.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// WithSystemPath appends to a PATH the system's folders that it lacks. The PATH
// of cron, or of su without a login, has none of the sbin folders.
func WithSystemPath(path string) string {
	dirs := filepath.SplitList(path)
	for _, dir := range filepath.SplitList(SystemPath) {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

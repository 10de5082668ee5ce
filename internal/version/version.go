// Package version says which build of Bricklayer is running.
package version

import "runtime/debug"

// release is set by the linker (-X) and never changes at run time.
var release string

// String returns the version that the linker was given, or else what the Go
// toolchain recorded: the module's version or the commit. It is never empty.
func String() string {
	info, _ := debug.ReadBuildInfo()
	return describe(release, info)
}

func describe(linked string, info *debug.BuildInfo) string {
	const (
		unreleased  = "devel"
		shortCommit = 12
	)
	switch {
	case linked != "":
		return linked
	case info == nil:
		return unreleased
	case info.Main.Version != "" && info.Main.Version != "(devel)":
		return info.Main.Version
	}
	var commit, dirty string
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs.revision":
			commit = s.Value[:min(len(s.Value), shortCommit)]
		case s.Key == "vcs.modified" && s.Value == "true":
			dirty = "+dirty"
		}
	}
	if commit == "" {
		return unreleased
	}
	return unreleased + "-" + commit + dirty
}

package spell

import "strings"

// Bool reads a boolean as people type one.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "on", "yes", "y", "true", "enable", "enabled", "1":
		return true, true
	case "off", "no", "n", "false", "disable", "disabled", "0":
		return false, true
	}
	return false, false
}

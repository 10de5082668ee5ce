package volfile

import "strings"

// Wiring is the part of a client's volfile that it cannot change in place. Given a
// text with other wiring, it builds a new graph and connects to every brick anew.
func Wiring(text string) string {
	var wiring strings.Builder
	for line := range strings.Lines(text) {
		option, isOption := strings.CutPrefix(strings.TrimSpace(line), "option ")
		if !isOption || strings.HasPrefix(option, "remote-host ") || strings.HasPrefix(option, "remote-subvolume ") {
			wiring.WriteString(line)
		}
	}
	return wiring.String()
}

package site

import (
	"os"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// Loop names one attachment in a way that another process can use.
type Loop struct{ Name, Sequence string }

func (l Loop) Attached() bool { return loop{name: l.Name, sequence: l.Sequence}.attached() }

func LoopsOf(h host.Host) ([]Loop, error) {
	loops, err := loopsBelow(h.(*machine).root)
	var all []Loop
	for _, l := range loops {
		all = append(all, Loop{l.name, l.sequence})
	}
	return all, err
}

func NetOf(h host.Host) *os.File      { return h.(*machine).boot.net }
func ScratchOf(n host.Network) string { return n.(*network).scratch.Dir }
func BridgeOf(n host.Network) string  { return n.(*network).bridge.Name }
func OuterPID(p host.Process) int     { return p.(*process).cmd.Process.Pid }

package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

type faultKind string

const (
	powerCut          faultKind = "power cut"
	kill              faultKind = "kill"
	freeze            faultKind = "freeze"
	partition         faultKind = "two-way partition"
	oneWayPartition   faultKind = "one-way partition"
	packetLoss        faultKind = "packet loss"
	killedBrick       faultKind = "killed brick"
	fullStateDisk     faultKind = "full state disk"
	brokenProvisioner faultKind = "failing provisioner"
	// reset ends connections at once. Clients wait out a partition, but go on
	// without a brick that resets them, which then falls behind.
	reset faultKind = "reset connections"
)

func faultKinds() []faultKind {
	return []faultKind{powerCut, kill, freeze, partition, oneWayPartition, packetLoss, killedBrick, fullStateDisk, brokenProvisioner, reset}
}

// parseFaults reads a list with commas between: "all", a kind with hyphens for
// its spaces, or "no-" and a kind to leave out. A list that only leaves out starts from all.
func parseFaults(list string) ([]faultKind, error) {
	var known []string
	for _, kind := range faultKinds() {
		known = append(known, strings.ReplaceAll(string(kind), " ", "-"))
	}
	chosen, spared := map[string]bool{}, map[string]bool{}
	for word := range strings.SplitSeq(list, ",") {
		switch name, leftOut := strings.CutPrefix(word, "no-"); {
		case word != "all" && !slices.Contains(known, name):
			return nil, fmt.Errorf("%q is no fault; write all, no-power-cut, or some of %s", word, strings.Join(known, ","))
		case leftOut:
			spared[name] = true
		default:
			chosen[name] = true
		}
	}
	var kinds []faultKind
	for i, name := range known {
		if (len(chosen) == 0 || chosen["all"] || chosen[name]) && !spared[name] {
			kinds = append(kinds, faultKinds()[i])
		}
	}
	if len(kinds) == 0 {
		return nil, fmt.Errorf("%q leaves no fault; leave out fewer", list)
	}
	return kinds, nil
}

// fault is one thing done to one peer, from one time of the run until another.
type fault struct {
	kind        faultKind
	peer        int
	from, until time.Duration
	// dice makes the choices that are left, such as which brick to kill.
	dice uint64
}

func (f fault) String() string { return fmt.Sprintf("%s on %c", f.kind, 'a'+f.peer) }

const (
	faultsInWave = 7
	// The faults of a wave begin within onset, and last up to shortFault. One
	// in longOdds lasts longFault, which is beyond GlusterFS's ping timeout.
	onset      = 3 * time.Second
	shortFault = 5 * time.Second
	longFault  = 12 * time.Second
	longOdds   = 25
	// calm follows each wave. It is too short for the pool to recover fully.
	calm = 2500 * time.Millisecond
	// One wave in majorityOdds strikes any peers, and so can take quorum away.
	// The others keep to a minority, so that requests get through.
	majorityOdds = 3
)

// schedule returns waves of overlapping faults that begin within length, in
// order. It depends on its arguments alone.
func schedule(seed uint64, peers int, length time.Duration, kinds []faultKind) []fault {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high time.Duration) time.Duration {
		return (low + time.Duration(random.Int64N(int64(high-low)))).Truncate(time.Millisecond)
	}
	var faults []fault
	// Kinds are dealt from a deck, so that even a short run has them all.
	var deck []faultKind
	for start := time.Duration(0); start+onset <= length; {
		victims := random.Perm(peers)
		if random.IntN(majorityOdds) != 0 {
			victims = victims[:peers/2]
		}
		end := start
		for range faultsInWave {
			if len(deck) == 0 {
				deck = slices.Clone(kinds)
				random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
			}
			f := fault{kind: deck[0], dice: random.Uint64()}
			// Each try may begin later, so one of them fits.
			for late := time.Duration(0); ; late += onset / 30 {
				f.peer, f.from = victims[random.IntN(len(victims))], start+between(0, onset+late)
				f.until = f.from + between(shortFault/5, shortFault)
				if f.kind == killedBrick {
					f.until = f.from + time.Millisecond
				} else if random.IntN(longOdds) == 0 {
					f.until = f.from + longFault
				}
				if !slices.ContainsFunc(faults, f.clashes) {
					break
				}
			}
			faults, deck, end = append(faults, f), deck[1:], max(end, f.until)
		}
		start = min(end, start+onset+shortFault) + calm
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.from, b.from) })
	return faults
}

// clashes reports whether one of two faults would leave the other nothing to
// act on.
func (f fault) clashes(other fault) bool {
	if f.peer != other.peer || f.until < other.from || other.until < f.from {
		return false
	}
	first := f
	if other.from < f.from {
		first = other
	}
	return f.kind == other.kind || f.from == other.from || first.kind == powerCut || f.stopsDaemon() && other.stopsDaemon()
}

func (f fault) stopsDaemon() bool { return f.kind == powerCut || f.kind == kill || f.kind == freeze }

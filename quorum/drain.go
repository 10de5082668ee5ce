package quorum

import "slices"

// drained has the draining seats leave as far as other peers can take them,
// and offers a draining peer a seat only if the others are too few.
func (c Cluster) drained() Cluster {
	c.Seats, c.Spares = slices.Clone(c.Seats), slices.Clone(c.Spares)
	willing := count(c.Spares, func(s Spare) bool { return !s.Draining })
	surplus := willing + count(c.Seats, func(s Seat) bool { return !s.unwanted() && !s.givenUp() }) - c.Desired
	if surplus >= 0 {
		c.Spares = slices.DeleteFunc(c.Spares, func(s Spare) bool { return s.Draining })
	}
	for i, s := range c.Seats {
		if surplus > 0 && s.Draining && s.Healthy && !s.unwanted() {
			c.Seats[i].Leaving = true
			surplus--
		}
	}
	return c
}

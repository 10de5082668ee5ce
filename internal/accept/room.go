package accept

import "slices"

// room counts one kind of connection, and chooses which must go.
type room struct {
	kind        string
	size, count int
	// hosts holds each host's connections, oldest first.
	hosts    map[string][]occupant
	arrivals uint64
}

type occupant struct {
	conn    *guarded
	arrival uint64
}

func newRoom(kind string, size int) *room {
	return &room{kind: kind, size: size, hosts: map[string][]occupant{}}
}

// enter adds a connection. If that overfills the room, it returns the one that
// the caller must remove.
func (r *room) enter(c *guarded) *guarded {
	r.arrivals++
	r.count++
	r.hosts[c.host] = append(r.hosts[c.host], occupant{c, r.arrivals})
	if r.count <= r.size {
		return nil
	}
	var most []occupant
	for _, held := range r.hosts {
		if len(held) > len(most) || len(held) == len(most) && held[0].arrival < most[0].arrival {
			most = held
		}
	}
	return most[0].conn
}

func (r *room) remove(c *guarded) {
	r.count--
	r.hosts[c.host] = slices.DeleteFunc(r.hosts[c.host], func(o occupant) bool { return o.conn == c })
	if len(r.hosts[c.host]) == 0 {
		delete(r.hosts, c.host)
	}
}

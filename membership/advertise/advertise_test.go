package advertise

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/state"
)

func machine(prefixes ...string) (m address.Machine) {
	for _, p := range append(prefixes, "127.0.0.1/8", "fe80::1/64") {
		m = append(m, netip.MustParsePrefix(p))
	}
	return m
}

func settings(peer, client, toPeers, toClients string) Settings {
	parse := func(text string, port uint16) address.Address {
		a, err := address.Parse(text, port)
		if err != nil {
			panic(err)
		}
		return a
	}
	s := Settings{Peer: parse(peer, 24008), Client: parse(client, 24007), ToPeers: parse(toPeers, 24008), ToClients: parse(toClients, 24007)}
	s.EtcdPeer, s.EtcdClient = address.Address{Host: s.Peer.Host, Port: 2380}, address.Address{Host: s.Peer.Host, Port: 2379}
	return s
}

func TestWhatIsBoundAndWhatIsToldAreSetApart(t *testing.T) {
	for _, c := range []struct {
		s                   Settings
		peers, etcd, mounts string
	}{
		{settings("", "", "", ""), "found:24008", "found", "found:24007"},
		{settings("0.0.0.0", "[::]", "", ""), "found:24008", "found", "found:24007"},
		{settings("10.0.0.1", "", "", ""), "10.0.0.1:24008", "10.0.0.1", "10.0.0.1:24007"},
		{settings("", "10.9.0.1", "", ""), "found:24008", "found", "10.9.0.1:24007"},
		{settings("10.0.0.1", "", "outside:9", ""), "outside:9", "outside", "outside:24007"},
		{settings("10.0.0.1", "10.0.0.1", "", "public:7"), "10.0.0.1:24008", "10.0.0.1", "public:7"},
		{settings("", "", ":9", ":7"), "found:9", "found", "found:7"},
	} {
		want := state.Presence{
			PeerAddress: c.peers, ClientAddress: c.mounts, EtcdPeerAddress: c.etcd + ":2380", EtcdClientAddress: c.etcd + ":2379",
		}
		require.Equal(t, want, c.s.Presence("found"), "%+v", c.s)
	}
}

func TestAPeerThatNobodyHasReachedGuessesItsFirstAddress(t *testing.T) {
	unset := settings("", "", "", "")
	require.Equal(t, "10.0.0.1", unset.Guess(machine("fd00::1/64", "10.0.0.1/24", "10.9.0.1/24")))
	require.Equal(t, "fd00::1", unset.Guess(machine("fd00::1/64")))
	require.Equal(t, "127.0.0.1", unset.Guess(machine()))
	require.Equal(t, "10.9.0.1", settings("", "10.9.0.1", "", "").Guess(machine("10.0.0.1/24")))
	require.Equal(t, "10.0.0.1", settings("", "127.0.0.1", "", "").Guess(machine("10.0.0.1/24")))
}

func TestClientsGetAnAddressInPlaceOfANameThatHasNoIPv4(t *testing.T) {
	of := func(last string, texts ...string) string {
		var ips []netip.Addr
		for _, text := range texts {
			ips = append(ips, netip.MustParseAddr(text))
		}
		return IPv6For(ips, last)
	}
	require.Equal(t, "fd00::1", of("", "127.0.1.1", "fd00::1"))
	require.Equal(t, "fd00::1", of("", "fe80::1", "fd00::1"))
	require.Empty(t, of("fd00::1", "fd00::1", "10.0.0.1"))
	require.Equal(t, "fd00::2", of("fd00::2", "fd00::1", "fd00::2"), "it does not follow the order of the answers")
	require.Equal(t, "fd00::1", of("fd00::2", "fd00::1"))
	require.Equal(t, "fd00::2", of("fd00::2"), "the name server is down")
}

func TestAPeerMovesOnlyOnEvidence(t *testing.T) {
	const old, beside, other = "10.0.0.3", "10.0.0.9", "192.168.0.3"
	both, elsewhere := machine(other+"/24", beside+"/24"), machine(other+"/24")
	lost := map[string]Reach{old: None, beside: All, other: All, "127.0.0.1": None}
	for what, c := range map[string]struct {
		Situation
		reach     map[string]Reach
		want      Hosts
		unreached bool
	}{
		"it has its address": {
			Situation: Situation{Hosts: Hosts{old, old}, Machine: machine(old+"/24", other+"/24"), Unreached: time.Hour},
		},
		"nobody answers":               {Situation: Situation{Machine: both}, reach: map[string]Reach{old: Unknown}},
		"the address is translated":    {Situation: Situation{Machine: both, Unreached: time.Hour}, reach: map[string]Reach{old: Some}},
		"one look has failed":          {Situation: Situation{Machine: both}, reach: lost, unreached: true},
		"it has another in the subnet": {Situation: Situation{Machine: both, Unreached: 1}, reach: lost, want: Hosts{beside, old}},
		"only another network is up":   {Situation: Situation{Machine: elsewhere, Unreached: time.Second}, reach: lost, unreached: true},
		"and the grace is over":        {Situation: Situation{Machine: elsewhere, Unreached: time.Minute}, reach: lost, want: Hosts{other, old}},
		"not all reach that": {
			Situation: Situation{Machine: elsewhere, Unreached: time.Hour}, reach: map[string]Reach{old: None, other: Some}, unreached: true,
		},
		"its first guess was wrong": {
			Situation: Situation{Machine: machine(old+"/24", other+"/24"), Untried: true, Unreached: 1}, reach: lost, want: Hosts{other, other},
		},
		"the pool has a guess that never worked": {
			Situation: Situation{Machine: machine(old+"/24", other+"/24"), Unreached: time.Minute}, reach: lost, want: Hosts{other, other},
		},
		"the others bear its guess out": {
			Situation: Situation{Machine: machine(old + "/24")}, reach: map[string]Reach{old: All}, want: Hosts{old, old},
		},
		"it cannot bear it out itself": {Situation: Situation{Machine: machine(old + "/24")}, reach: map[string]Reach{old: Itself}},
		"nobody can be asked": {
			Situation: Situation{Machine: both, Unreached: 1}, reach: map[string]Reach{old: None, beside: Itself}, want: Hosts{beside, old},
		},
		"its name works for itself alone": {
			Situation: Situation{Hosts: Hosts{other, "node3"}, Machine: elsewhere}, reach: map[string]Reach{"node3": Itself},
		},
		"the address that stood in changes": {
			Situation: Situation{Hosts: Hosts{"192.168.0.7", old}, Machine: elsewhere, Unreached: 1},
			reach:     map[string]Reach{old: None, "192.168.0.7": None, other: All}, want: Hosts{other, old},
		},
		"it is alone, and its subnet comes back with another address": {
			Situation: Situation{Hosts: Hosts{other, old}, Machine: both, Lone: true}, want: Hosts{beside, old},
		},
		"it is alone, and its name has just failed": {
			Situation: Situation{Hosts: Hosts{Told: "node3"}, Machine: elsewhere, Lone: true, Unreached: 1},
			reach:     map[string]Reach{"node3": None}, unreached: true,
		},
		"it is alone with the name of a machine that is gone": {
			Situation: Situation{Hosts: Hosts{Told: "node3"}, Machine: elsewhere, Lone: true, Unreached: time.Minute},
			reach:     map[string]Reach{"node3": None}, want: Hosts{other, "node3"},
		},
		"its old address is back": {
			Situation: Situation{Hosts: Hosts{other, old}, Machine: elsewhere}, reach: map[string]Reach{old: All}, want: Hosts{old, old},
		},
		"it had told loopback": {
			Situation: Situation{Hosts: Hosts{"127.0.0.1", old}, Machine: elsewhere, Unreached: 1}, reach: lost, want: Hosts{other, old},
		},
		"it is alone on another network": {Situation: Situation{Machine: elsewhere, Lone: true, Unreached: 1}, want: Hosts{other, old}},
		"it is alone with no network":    {Situation: Situation{Machine: machine(), Lone: true, Unreached: 1}, want: Hosts{"127.0.0.1", old}},
		"it is alone, and then has one": {
			Situation: Situation{Hosts: Hosts{"127.0.0.1", old}, Machine: machine(old + "/24"), Lone: true}, want: Hosts{old, old},
		},
	} {
		c.Grace = time.Minute
		if c.Told == "" {
			c.Told = old
		}
		if c.want == (Hosts{}) {
			c.want = c.Hosts
		}
		got, unreached := c.Next(func(host string) Reach {
			require.Contains(t, c.reach, host, "%s: it need not ask", what)
			return c.reach[host]
		})
		require.Equal(t, c.want, got, what)
		require.Equal(t, c.unreached, unreached, what)
	}
}

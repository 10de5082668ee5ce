package bench

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

const multiplexOption = "cluster.brick-multiplex"

// bricklayer is a pool at its defaults. Beside glusterd it is driven as that
// is, through its command-line client; beside itself, through REST.
type bricklayer struct {
	hosts *site
	pool  *pool.Pool
	loops *loops
}

// newBricklayer makes a pool with room for so many volumes.
func (r *run) newBricklayer(d disks, volumes int) *bricklayer {
	b := &bricklayer{loops: r.watchLoops(), hosts: &site{name: "Bricklayer", run: r, disks: d}}
	b.pool = r.rig.New(r, pool.Spec{Peers: replicas, Client: true})
	b.hosts.client = b.pool.Client.Host
	r.Cleanup(func() { b.loops.note(r, b.hosts.servers...) })
	for _, peer := range b.pool.Peers {
		b.hosts.servers = append(b.hosts.servers, peer.Host)
		peer.Run("mkdir", pool.DeviceDir)
		_, err := peer.API.AddDevice(r.ctx, peer.ID, api.DeviceAddRequest{
			Device: pool.DeviceDir, Provisioner: api.ProvisionerLoop, Size: uint64(volumes) * d.size, Sparse: d.sparse,
		})
		require.NoError(r, err)
	}
	return b
}

// flipped turns multiplexing from its default to the other setting.
func (b *bricklayer) flipped() *bricklayer {
	r, via := b.hosts.run, b.pool.Peers[0].API
	options, err := via.ClusterOptions(r.ctx)
	require.NoError(r, err)
	i := slices.IndexFunc(options, func(o api.ClusterOption) bool { return o.Key == multiplexOption })
	require.GreaterOrEqual(r, i, 0, "the pool has no option %s", multiplexOption)
	other := "on"
	if options[i].Default == "on" {
		other = "off"
	}
	_, err = via.SetClusterOptions(r.ctx, map[string]string{multiplexOption: other})
	require.NoError(r, err)
	b.hosts.name += ", multiplexing " + other
	return b
}

func (b *bricklayer) site() *site { return b.hosts }

func (b *bricklayer) source(volume string) string { return "a:/" + volume }

func (b *bricklayer) cliCreate(via int, volume string, flags ...string) error {
	peer := b.pool.Peers[via]
	_, err := b.hosts.command(peer.Host, host.Command{Args: append([]string{
		"glustercli", "--endpoints", "http://" + peer.Address(pool.ClientPort),
		"volume", "create", volume, "--size", fmt.Sprint(b.hosts.disks.size), "--replica", fmt.Sprint(replicas),
	}, flags...)})
	return err
}

func (b *bricklayer) createStarted(volume string) error { return b.cliCreate(0, volume, "--start") }

// create fails unless each live peer has made its brick.
func (b *bricklayer) create(volume string) error {
	request := api.VolumeCreateRequest{Name: volume, Size: b.hosts.disks.size, Replica: replicas}
	made, err := b.pool.Peers[0].API.CreateVolume(b.hosts.run.ctx, request)
	if err != nil {
		return err
	}
	return b.whole(made)
}

func (b *bricklayer) whole(v api.Volume) error {
	made := slices.DeleteFunc(pool.Bricks(v), func(brick api.Brick) bool { return !brick.Provisioned })
	if live := len(b.pool.Live()); len(made) != live {
		return fmt.Errorf("volume %s has %d bricks made, on %d live peers: %+v", v.Name, len(made), live, v.Health)
	}
	return nil
}

func (b *bricklayer) start(volume string) error {
	_, err := b.pool.Peers[0].API.StartVolume(b.hosts.run.ctx, volume, false)
	return err
}

func (b *bricklayer) createThenStart(volume string) error {
	if err := b.create(volume); err != nil {
		return err
	}
	return b.start(volume)
}

func (b *bricklayer) delete(volume string) error {
	return b.pool.Peers[0].API.DeleteVolume(b.hosts.run.ctx, volume)
}

func (b *bricklayer) retire(volume string) error {
	_, err := b.pool.Peers[0].API.StopVolume(b.hosts.run.ctx, volume)
	return errors.Join(err, b.delete(volume))
}

// loseLastPeer cuts the power of c, and returns once the others know it.
func (b *bricklayer) loseLastPeer() *pool.Peer {
	c := b.pool.Peers[replicas-1]
	b.loops.note(b.hosts.run, c.Host)
	c.PowerOff()
	b.pool.AwaitLiveness()
	return c
}

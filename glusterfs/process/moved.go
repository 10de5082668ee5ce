package process

import (
	"context"
	"net/netip"
	"os"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickport"
	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/hangup"
	"github.com/bricklayer-storage/bricklayer/glusterfs/install"
	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

// Former names, until their callers have changed.
type (
	Sharing = Mux
	Census  = Listing
)

func (r *Runner) Sharing(ports *Ports, announce func(uuid.UUID)) *Mux {
	return NewMux(r, ports, announce)
}
func (r *Runner) Census() (Listing, error) { return r.List() }
func (r *Runner) ClearVisits()             { r.ClearInternalMounts() }
func (r *Runner) Visit(ctx context.Context, id volfile.ID, use func(*os.File) error) error {
	return r.WithInternalMount(ctx, id, use)
}
func (b *Brick) Refer() int                       { return b.PortForClient() }
func (b *Brick) Unsettled() <-chan struct{}       { return b.Evicted() }
func (b *Brick) SharedProcess() (uuid.UUID, bool) { return b.MuxID() }
func SharedID(name string) (uuid.UUID, bool)      { return ParseMuxID(name) }

type (
	Ports     = brickport.Allocator
	PortRange = brickport.Range
)

const DefaultPortRange = brickport.DefaultRange

func NewPorts(r PortRange) *Ports                { return brickport.NewAllocator(r) }
func ParsePortRange(s string) (PortRange, error) { return brickport.ParseRange(s) }

func CheckPrograms() error                              { return install.Check() }
func TranslatorDir(ctx context.Context) (string, error) { return install.TranslatorDir(ctx) }
func ReleaseAt(dir string) install.Release              { return install.ReleaseAt(dir) }

var (
	ErrForeignRoot = brickroot.ErrForeign
	ErrNoRoot      = brickroot.ErrMissing
)

func PrepareRoot(path string, volume uuid.UUID) error { return brickroot.Prepare(path, volume) }
func VerifyRoot(path string, volume uuid.UUID) error  { return brickroot.Verify(path, volume) }

type Clients = hangup.Clients

func HangUp(hosts []netip.Addr, clients Clients) error { return hangup.On(hosts, clients) }

type SelfHeal = Keeper

func (r *Runner) SelfHeal() (*Keeper, error) { return Adopt(r) }

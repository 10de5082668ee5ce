package heal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/glfsheal"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/state/wire"
	"github.com/bricklayer-storage/bricklayer/store"
)

// maxFile is the longest path that the kernel takes.
const maxFile = 4095

func (p *Plugin) resolve(w http.ResponseWriter, r *http.Request) error {
	var req api.SplitBrainRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	// This overwrites data, so a view that may be stale will not do.
	snap, err := p.cfg.Store.Sync(r.Context())
	if err != nil {
		return err
	}
	v, err := healable(snap, r)
	if err != nil {
		return err
	}
	resolution, err := resolutionOf(snap, v, glfsheal.Policy(mux.Vars(r)["policy"]), req)
	if err == nil && resolution.Policy == glfsheal.LatestMtime {
		resolution, err = p.byLatest(r.Context(), snap, v, resolution)
	}
	if err != nil {
		return err
	}
	err = p.withGlfsheal(r.Context(), snap, v, func(client glfsheal.Client) error {
		if resolution.File != "" {
			return p.resolveFile(r.Context(), v, fileOf(resolution), func() error { return client.Resolve(r.Context(), resolution) })
		}
		if err := client.Resolve(r.Context(), resolution); err != nil {
			return err
		}
		source := slices.Index(client.Bricks, resolution.Source)
		return p.requireResolved(r.Context(), client, source, snap.BricksIn(v)[source])
	})
	if errors.As(err, new(glfsheal.Failure)) {
		return rest.Errorf(http.StatusInternalServerError,
			"the split-brain is not resolved: %v. Every brick of the subvolume must be online, "+
				"and 'glustercli volume heal info %s --split-brain-info' lists what is left", err, v.Name)
	} else if err != nil {
		return err
	}
	p.cfg.Log.WithFields(logrus.Fields{"volume": v.Name, "policy": resolution.Policy, "source": resolution.Source, "file": resolution.File}).
		Info("resolved a split-brain")
	return rest.Reply(w, http.StatusOK, nil)
}

// requireResolved fails if the source, which is brick b, still lists a split-brain.
func (p *Plugin) requireResolved(ctx context.Context, client glfsheal.Client, source int, b state.Brick) error {
	bricks, err := client.Info(ctx, glfsheal.SplitBrain)
	switch {
	case err != nil:
		return err
	case bricks[source].Status != api.HealConnected:
		return glfsheal.Failure("the source brick does not answer")
	case len(bricks[source].Files) > 0:
		left := bricks[source].Files
		p.identify(ctx, b, left[:1])
		return glfsheal.Failure(fmt.Sprintf("%d entries are left, such as %s; name each file, and for a directory the file in it that differs",
			len(left), presentFile(left[0]).Name))
	}
	return nil
}

// resolutionOf checks a request.
func resolutionOf(snap *store.Snapshot, v state.Volume, policy glfsheal.Policy, req api.SplitBrainRequest) (glfsheal.Resolution, error) {
	r := glfsheal.Resolution{Policy: policy, File: req.File}
	switch {
	case policy != glfsheal.BiggerFile && policy != glfsheal.LatestMtime && policy != glfsheal.SourceBrick:
		return r, rest.Invalid("there is no split-brain policy %q; give %q, %q or %q",
			policy, glfsheal.BiggerFile, glfsheal.LatestMtime, glfsheal.SourceBrick)
	case !replicated(v):
		return r, rest.Invalid("volume %s is dispersed, and only replicas can be in split-brain", v.Name)
	case req.File != "" && !namesFile(req.File):
		return r, rest.Invalid(`field "filename" is %.100q; give the path from the volume's root, starting with /, or gfid:ID`, req.File)
	case policy != glfsheal.SourceBrick && req.File == "":
		return r, rest.Invalid(`policy %s needs the field "filename"`, policy)
	case policy != glfsheal.SourceBrick:
		return r, nil
	case req.Host == "" || req.Brick == "":
		return r, rest.Invalid(`policy %s needs the fields "hostname" and "brickname"`, policy)
	}
	for _, slot := range v.Slots() {
		b, _ := snap.Brick(slot.BrickRef)
		peer, _ := snap.Peer(slot.PeerID)
		if b.Path != path.Clean(req.Brick) || !slices.Contains([]string{b.Host, peer.Name, slot.PeerID.String()}, req.Host) {
			continue
		}
		if slot.Arbiter {
			return r, rest.Invalid("brick %s is an arbiter, and holds no contents; choose a data brick", brickName(b))
		}
		r.Source = brickName(b)
		return r, nil
	}
	return r, rest.Invalid("volume %s has no brick %s:%s; 'glustercli volume info %[1]s' lists its bricks", v.Name, req.Host, req.Brick)
}

func namesFile(name string) bool {
	if id, ok := strings.CutPrefix(name, "gfid:"); ok {
		return uuid.Validate(id) == nil
	}
	return path.IsAbs(name) && len(name) <= maxFile && !strings.ContainsRune(name, 0)
}

// fileOf returns the file of a resolution that has been checked.
func fileOf(r glfsheal.Resolution) wire.File {
	if id, ok := strings.CutPrefix(r.File, "gfid:"); ok {
		return wire.File{GFID: uuid.MustParse(id)}
	}
	return wire.File{Path: []byte(r.File)}
}

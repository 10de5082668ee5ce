package option

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glusterfs/option"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// opVersion is GlusterD2's. Nothing depends on it, but its clients may read it.
const opVersion = "50000"

// maxBricksPerProcess is the most that stock glusterd puts in one process.
const maxBricksPerProcess = 250

const untilRestarted = "; a running brick keeps its process until it is restarted"

// clusterOptions lists the options under a policy. Those that withValues cannot
// set are fixed, and their descriptions say why.
func clusterOptions(policy state.Policy) []api.ClusterOption {
	on, off := option.FormatBool(true), option.FormatBool(false)
	var all []api.ClusterOption
	for _, o := range [][4]string{
		{
			api.ClusterAllowDegraded, option.FormatBool(!policy.RefuseDegraded), on,
			"whether a create that does not say may defer bricks to offline peers",
		},
		{api.ClusterBrickMultiplex, option.FormatBool(!policy.NoMultiplex), on, "whether the bricks of a peer share processes" + untilRestarted},
		{"cluster.localtime-logging", off, off, "logs are always in UTC"},
		{
			api.ClusterMaxBricksPerProcess, strconv.Itoa(policy.BricksPerProcess()), strconv.Itoa(state.DefaultBricksPerProcess),
			"how many bricks may share a process" + untilRestarted,
		},
		{"cluster.max-op-version", opVersion, opVersion, "there is only one operating version"},
		{"cluster.op-version", opVersion, opVersion, "there is only one operating version"},
		{
			api.ClusterProvisionerFallback, option.FormatBool(policy.ProvisionerFallback), off,
			"whether loop devices may serve a create that names lvm, if the lvm devices cannot",
		},
		{"cluster.shared-storage", off, off, "a shared storage volume is not supported"},
	} {
		all = append(all, api.ClusterOption{Key: o[0], Value: o[1], Default: o[2], Modified: o[1] != o[2], Description: o[3]})
	}
	return all
}

func setSwitch(policy *state.Policy, key string, on bool) (known bool) {
	switch key {
	case api.ClusterAllowDegraded:
		policy.RefuseDegraded = !on
	case api.ClusterProvisionerFallback:
		policy.ProvisionerFallback = on
	case api.ClusterBrickMultiplex:
		policy.NoMultiplex = !on
	default:
		return false
	}
	return true
}

func findClusterOption(name string) (api.ClusterOption, error) {
	key := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(name), ":"))
	if !strings.Contains(key, ".") {
		key = "cluster." + key
	}
	switch {
	case strings.HasPrefix(key, "cluster.server-quorum"):
		return api.ClusterOption{}, rest.Invalid("cluster option %.100q is not offered: bricks keep serving when the pool has no quorum, "+
			"and each write needs a quorum of its own bricks. Leave it out", key)
	case key == "cluster.daemon-log-level":
		return api.ClusterOption{}, rest.Invalid(
			"cluster option %s is not offered: give glusterd2 --loglevel, or set diagnostics.brick-log-level on a volume", key)
	case key == "cluster.enable-shared-storage":
		key = "cluster.shared-storage"
	case strings.Contains(key, "block-hosting-volume"):
		return api.ClusterOption{}, rest.Invalid("cluster option %.100q is not offered: block volumes are not supported", key)
	}
	var keys []string
	for _, o := range clusterOptions(state.Policy{}) {
		if o.Key == key {
			return o, nil
		}
		keys = append(keys, o.Key)
	}
	return api.ClusterOption{}, rest.Invalid("cluster option %.100q is unknown%s", name,
		spell.Hint(key, keys, "; the options are "+strings.Join(keys, ", ")))
}

// withValues returns a policy with values set on it.
func withValues(policy state.Policy, values map[string]string) (state.Policy, error) {
	if len(values) == 0 {
		return policy, rest.Invalid(`field "options" is empty; give at least one`)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		o, err := findClusterOption(name)
		if err != nil {
			return policy, err
		}
		value := strings.TrimSpace(values[name])
		if o.Key == api.ClusterMaxBricksPerProcess {
			n, err := strconv.Atoi(value)
			if err != nil || n < 1 || n > maxBricksPerProcess {
				return policy, rest.Invalid("cluster option %s cannot be %.100q; it takes a whole number from 1 to %d",
					o.Key, value, maxBricksPerProcess)
			}
			policy.MaxBricksPerProcess = n
			if n == state.DefaultBricksPerProcess {
				policy.MaxBricksPerProcess = 0
			}
			continue
		}
		on, isBool := spell.Bool(value)
		if isBool {
			value = option.FormatBool(on)
		}
		switch settable := setSwitch(&policy, o.Key, on); {
		case settable && !isBool:
			return policy, rest.Invalid("cluster option %s cannot be %.100q; it takes on or off", o.Key, value)
		case !settable && value != o.Default:
			return policy, rest.Invalid("cluster option %s can only be %s: %s", o.Key, o.Default, o.Description)
		}
	}
	return policy, nil
}

func (p *Plugin) listCluster(w http.ResponseWriter, r *http.Request) error {
	return rest.Reply(w, http.StatusOK, clusterOptions(p.read(w, r).Policy()))
}

func (p *Plugin) setCluster(w http.ResponseWriter, r *http.Request) error {
	var req api.ClusterOptionsRequest
	if err := rest.Decode(r, &req); err != nil {
		return err
	}
	snap, err := p.cfg.Store.Update(r.Context(), func(c *store.Change) error {
		policy, err := withValues(c.Policy(), req.Options)
		if err == nil && policy != c.Policy() {
			c.Put(policy)
		}
		return err
	})
	if err != nil {
		return err
	}
	values := map[string]string{}
	for _, o := range clusterOptions(snap.Policy()) {
		values[o.Key] = o.Value
	}
	p.cfg.Log.WithField("options", req.Options).Info("set cluster options")
	return rest.Reply(w, http.StatusOK, values)
}

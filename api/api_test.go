package api

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestZeroResponsesKeepEveryKeyThatIsNotOptional(t *testing.T) {
	for want, value := range map[string]any{
		"id name peer-addresses client-addresses online metadata version maintenance draining":                                                                                  Peer{},
		"device provisioner state free-size total-size size-limit used-size extent-size device-used peer-id pending-release-size unexplained-size sparse draining failed error": Device{},
		"id name type transport distribute-count replica-count options state subvols metadata snap-list health brick-reasons option-notes":                                      Volume{},
		"name type bricks replaced-bricks replica-count arbiter-count disperse-count":                                                                                           Subvol{},
		"id path volume-id volume-name peer-id host type provisioned root-device vg-name lv-name claim":                                                                         Brick{},
		"info online pid port fs-type mount-opts device size restarts error last-error heal-backlog":                                                                            BrickStatus{},
		"voters desired-voters fault-tolerance stale generation format format-held conditions members peers":                                                                    ClusterStatus{},
		"peer-id name role status reason version": Member{},
		"name size created-at revision peer-id":   Backup{},
	} {
		encoded, err := json.Marshal(value)
		require.NoError(t, err)
		var object map[string]any
		require.NoError(t, json.Unmarshal(encoded, &object))
		assert.ElementsMatch(t, strings.Fields(want), slices.Collect(maps.Keys(object)), "%T", value)
	}
}

func TestCreateRequestsOfGlusterD2ClientsLoseNothing(t *testing.T) {
	for _, body := range []string{
		`{"name":"v","transport":"tcp","subvols":null,"size":1073741824,"distribute":1,"replica":3,
		  "average-file-size":1048576,"snapshot-reserve-factor":1,"provisioner":"lvm","options":null}`,
		`{"name":"v","subvols":[{"type":"replicate","bricks":[{"type":"","peerid":"P","path":"/a"},
		  {"type":"arbiter","peerid":"P","path":"/c"}],"subvols":null,"replica":2,"arbiter":1}],
		  "flags":{"reuse-bricks":false},"size":0,"provisioner":"","options":{}}`,
		`{"name":"pvc-1","subvols":null,"metadata":{"VolumeOwner":"org.gluster.glusterfs"},"size":1000000000,
		  "replica":3,"provisioner":"lvm","options":null}`,
	} {
		var req VolumeCreateRequest
		require.NoError(t, json.Unmarshal([]byte(body), &req))
		encoded, err := json.Marshal(req)
		require.NoError(t, err)
		assert.JSONEq(t, body, string(encoded))
	}
}

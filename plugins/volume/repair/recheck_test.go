package repair

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/store"
)

func (s *stage) reboot(i int) {
	answer := s.answers[s.slot(i).PeerID]
	answer.Boot = uuid.New()
	s.answers[s.slot(i).PeerID] = answer
}

func TestARebootOfAnyPeerOfARebuildCallsForAHealOfItsOwn(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 2, rebuild.ByOperator)
	s.startNewBricks()
	unchanged := *s
	unchanged.Change = store.NewChange(s.Snapshot)
	require.Zero(t, unchanged.finishHeal())
	require.Zero(t, unchanged.view().Rebuild)
	orders := map[uuid.UUID]bool{}
	for i := range 3 {
		s.reboot(i)
		order := s.finishHeal()
		require.NotZero(t, order)
		orders[order] = true
	}
	require.Len(t, orders, 3)
}

func TestAFurtherReplacementDoesNotForgetAReboot(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 2, rebuild.ByOperator)
	s.startNewBricks()
	s.reboot(0)
	s.replace(t, 1, rebuild.ByForce)
	s.startNewBricks()
	require.NotZero(t, s.finishHeal())
}

func TestAWholeArbiterOrdersTheSecondHealAlone(t *testing.T) {
	arbiter := api.VolumeCreateRequest{Replica: 2, Arbiter: 1}
	for _, test := range []struct {
		shape    api.VolumeCreateRequest
		replaced int
		want     []string
	}{
		{api.VolumeCreateRequest{Replica: 3}, 0, []string{"b", "c"}},
		{arbiter, 0, []string{"c"}},
		{arbiter, 2, []string{"a", "b"}},
	} {
		s := newStage(t, test.shape)
		s.replace(t, test.replaced, rebuild.ByOperator)
		s.startNewBricks()
		require.Equal(t, test.want, rebuild.Names(s.view().Recheckers()))
	}
}

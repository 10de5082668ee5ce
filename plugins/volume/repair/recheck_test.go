package repair

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

func (s *stage) reboot(i int) {
	answer := s.answers[s.slot(i).PeerID]
	answer.Boot = uuid.New()
	s.answers[s.slot(i).PeerID] = answer
}

func TestARebootOfAnyPeerOfARebuildCallsForAHealOfItsOwn(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 2, ByOperator)
	s.admit()
	require.False(t, s.view().rebooted())
	orders := map[uuid.UUID]bool{}
	for i := range 3 {
		s.reboot(i)
		require.True(t, s.view().rebooted())
		orders[s.view().recheckID()] = true
	}
	require.Len(t, orders, 3)
}

func TestAFurtherReplacementDoesNotForgetAReboot(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 2, ByOperator)
	s.admit()
	s.reboot(0)
	s.replace(t, 1, ByForce)
	s.admit()
	require.True(t, s.view().rebooted())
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
		s.replace(t, test.replaced, ByOperator)
		s.admit()
		require.Equal(t, test.want, namesOf(s.view().subvol().Recheckers()))
	}
}

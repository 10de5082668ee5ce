package volume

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
	s.replace(t, 2, byOperator)
	s.admit()
	require.False(t, s.scene().rebooted())
	orders := map[uuid.UUID]bool{}
	for i := range 3 {
		s.reboot(i)
		require.True(t, s.scene().rebooted())
		orders[s.scene().recheckOrder()] = true
	}
	require.Len(t, orders, 3)
}

func TestAFurtherReplacementDoesNotForgetAReboot(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.replace(t, 2, byOperator)
	s.admit()
	s.reboot(0)
	s.replace(t, 1, byForce)
	s.admit()
	require.True(t, s.scene().rebooted())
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
		s.replace(t, test.replaced, byOperator)
		s.admit()
		require.Equal(t, test.want, namesOf(s.scene().subvol().Recheckers()))
	}
}

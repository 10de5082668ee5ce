package member

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/bricklayer-storage/bricklayer/membership/mesh"
)

func TestTheNextStepMakesRoomInTheOrderThatEtcdNeeds(t *testing.T) {
	const mib = 1 << 20
	id := uuid.New()
	member := func(size, inUse int64) map[uuid.UUID]mesh.Member {
		return map[uuid.UUID]mesh.Member{id: {Size: size * mib, InUse: inUse * mib}}
	}
	done := map[uuid.UUID]int64{id: 50}
	for name, c := range map[string]struct {
		space
		want maintenanceStep
	}{
		"a short history stays":      {space{revision: 1999, members: member(1, 1)}, maintenanceStep{}},
		"a long history is halved":   {space{revision: 2000, members: member(1, 1)}, maintenanceStep{compactTo: 1000}},
		"a tight store keeps none":   {space{revision: 50, members: member(600, 501)}, maintenanceStep{compactTo: 50}},
		"nothing is compacted twice": {space{revision: 50, compacted: 50, members: member(600, 501)}, maintenanceStep{}},
		"waste is given back":        {space{revision: 50, mayDisrupt: true, members: member(100, 55)}, maintenanceStep{defragment: id}},
		"a little waste stays":       {space{revision: 50, mayDisrupt: true, members: member(100, 56)}, maintenanceStep{}},
		"a small database stays":     {space{revision: 50, mayDisrupt: true, members: member(99, 1)}, maintenanceStep{}},
		"waste waits for tolerance":  {space{revision: 50, members: member(100, 1)}, maintenanceStep{}},
		"the alarm compacts first":   {space{full: true, revision: 50, members: member(1000, 1)}, maintenanceStep{compactTo: 50}},
		"then defragments, unguarded": {
			space{full: true, revision: 50, compacted: 50, members: member(1000, 1)}, maintenanceStep{defragment: id},
		},
		"then is lifted": {
			space{full: true, revision: 50, compacted: 50, members: member(1, 1), defragmented: done}, maintenanceStep{disarm: true},
		},
		"unless the records fill it": {
			space{full: true, revision: 50, compacted: 50, members: member(950, 950), defragmented: done}, maintenanceStep{},
		},
		"or no member's size is known": {space{full: true, revision: 50, compacted: 50}, maintenanceStep{}},
	} {
		c.quota = 1000 * mib
		assert.Equal(t, c.want, c.next(), name)
	}
}

func TestAMemberDefragmentedJustBeforeTheAlarmIsDueAgainAfterTheCompaction(t *testing.T) {
	id := uuid.New()
	s := space{
		quota: 1000, full: true, revision: 50,
		members: map[uuid.UUID]mesh.Member{id: {Size: 1000, InUse: 1000}}, defragmented: map[uuid.UUID]int64{id: 50},
	}
	assert.Equal(t, maintenanceStep{compactTo: 50}, s.next())
	s.noteCompaction(50)
	assert.Equal(t, maintenanceStep{defragment: id}, s.next())
}

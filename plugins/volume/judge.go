package volume

import (
	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// HealthOf is the health that the routes show for a volume.
func HealthOf(snap *store.Snapshot, v state.Volume, answers transaction.Answers) api.Health {
	return health(snap, v, answers)
}

package volume

import (
	"errors"
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// withStatus gives its status to an error of the packages that the routes call.
func withStatus(err error) error {
	blocked, isBlocked := errors.AsType[repair.BlockedError](err)
	switch {
	case is[*placement.FilterError](err), is[*placement.NoPlaceError](err), is[*draft.RefusedError](err), is[*repair.InvalidError](err),
		isBlocked && blocked.Code == string(api.ReasonNoPlace):
		return rest.Invalid("%v", err)
	case isBlocked, is[*transaction.PendingError](err):
		return rest.Errorf(http.StatusConflict, "%v", err)
	}
	return err
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

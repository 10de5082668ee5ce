package volume

import (
	"errors"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/draft"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/placement"
)

// withStatus gives its status to an error of the packages that the routes call.
func withStatus(err error) error {
	switch {
	case is[*placement.FilterError](err), is[*placement.NoPlaceError](err), is[*draft.RefusedError](err):
		return rest.Invalid("%v", err)
	}
	return err
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

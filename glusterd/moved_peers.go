package glusterd

import (
	"github.com/bricklayer-storage/bricklayer/peerapi"
)

type peers = peerapi.Client

package rpc

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheBarrierIsRaisedForAMountsNewGraphAndNeverForLibgfapi(t *testing.T) {
	const lowered, raised = "option barrier off\n", "option barrier on\n"
	program := &session{}
	assert.Equal(t, lowered, program.withBarrier("data", Volfile{Text: lowered, NewGraph: true}))

	mount := &session{changed: make(chan struct{}, 1)}
	assert.Equal(t, lowered, mount.withBarrier("/data", Volfile{Text: lowered}))
	assert.Equal(t, raised, mount.withBarrier("/data", Volfile{Text: lowered, NewGraph: true}))
	assert.Equal(t, raised, mount.withBarrier("/data", Volfile{Text: lowered}), "a further fetch")
	<-mount.changed
	assert.Equal(t, lowered, mount.withBarrier("/data", Volfile{Text: lowered}))
}

package rpc

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMountGetsTwoTextsInOneWriteAndTheServersOnce(t *testing.T) {
	c := connect(t, newServer(), false)
	first, second := c.fetchTwice("/data", "/data")
	// One read of a pipe returns no more than one write.
	got := make([]byte, 4096)
	n, err := c.Read(got)
	require.NoError(t, err)
	servers := dict{"servers-list": "192.0.2.1:24007 2001:db8::2:24007"}.encode()
	assert.Equal(t, slices.Concat(
		encodeReply(first.xid, statusSuccess, fetchResults(firstLine+"text", servers)),
		encodeReply(second.xid, statusSuccess, fetchResults("text", "")),
	), got[:n])
}

func TestAMountHasTimeToApplyItsFirstTwoTextsBeforeItGetsAThird(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, out := connect(t, newServer(), false), getspec("/data")
		began := time.Now()
		c.mount("data")
		assert.Zero(t, time.Since(began))
		c.send(out)
		c.answered(out)
		assert.Equal(t, answerGap, time.Since(began))
	})
}

func TestLibgfapiIsMadeToReadTwoTextsButNotBothAtOnce(t *testing.T) {
	program := connect(t, newServer(), false)
	_, results := program.status(getspec("data"))
	assert.Equal(t, firstLine+"text", results.string())
	program.told()
}

func TestACallerThatDoesNotFetchAgainIsStillAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, out := connect(t, newServer(), false), getspec("/data")
		c.send(out)
		c.told()
		text, _ := c.answered(out)
		assert.Equal(t, firstLine+"text", text)
	})
}

func TestASecondFetchOfAnotherVolumeGetsItsOwnAnswer(t *testing.T) {
	c := connect(t, newServer(), false)
	first, second := c.fetchTwice("/data", "/unknown")
	c.answered(first)
	results, err := c.replyTo(second)
	require.NoError(t, err)
	assert.Equal(t, -1, results.int())
}

package rpc

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/glusterfs/volfile"
)

// changing serves whichever text a test has last given it.
type changing struct {
	backend
	text *string
}

func (c changing) Volfile(context.Context, volfile.ID, Caller) (Volfile, error) {
	return Volfile{Text: *c.text}, nil
}

func TestNoPortIsToldWhileABrickTakesUpAChangedVolfile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := "first"
		s := NewServer(changing{text: &text}, logrus.New())
		brick, client := connect(t, s, true), connect(t, s, false)
		fetch, port := getspec(volfile.BrickID(uuid.New()).String()), portmap(procPortByBrick)
		wait := func(c caller, out call) time.Duration {
			asked := time.Now()
			status, _ := c.status(out)
			require.GreaterOrEqual(t, status[0], 0)
			return time.Since(asked)
		}
		assert.Zero(t, wait(brick, fetch)+wait(client, port), "a brick that starts")
		fetch.xid = firstXID + 1
		assert.Zero(t, wait(brick, fetch)+wait(client, port), "the same text again")

		text = "second"
		assert.Equal(t, answerGap, wait(brick, fetch))
		assert.Equal(t, answerGap+reloadTime, wait(client, port))
		assert.Equal(t, answerGap, wait(connect(t, s, true), fetch), "a running brick whose text is not known")
	})
}

func TestEndlessChangesLeaveTimeForAHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answers spacing
		require.NoError(t, answers.reload(t.Context()))
		told := make(chan time.Time, 1)
		go func() {
			assert.NoError(t, answers.handshake(t.Context()))
			told <- time.Now()
		}()
		var sent []time.Time
		for range 50 {
			require.NoError(t, answers.reload(t.Context()))
			sent = append(sent, time.Now())
			time.Sleep(answerGap / 2)
		}
		at := <-told
		assert.WithinRange(t, at, sent[0].Add(portTimeout), sent[len(sent)-1])
		for _, change := range sent {
			assert.GreaterOrEqual(t, change.Sub(at).Abs(), answerGap)
		}
	})
}

func TestTheVolfilesOfAThousandBricksDelayAPortOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answers spacing
		for range 1000 {
			require.NoError(t, answers.reload(t.Context()))
		}
		asked := time.Now()
		require.NoError(t, answers.handshake(t.Context()))
		assert.WithinRange(t, time.Now(), asked.Add(answerGap), asked.Add(portTimeout))
	})
}

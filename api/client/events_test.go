package client

import (
	"net/http"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
)

func TestNoFieldOfAWebhookIsLogged(t *testing.T) {
	log, logged := test.NewNullLogger()
	log.SetLevel(logrus.DebugLevel)
	c := newClient(t, []string{serve(t, answer(http.StatusOK, ""))}, WithLogger(log))
	hook := api.Webhook{URL: "http://sink.invalid/hidden", Token: "hidden", Secret: "hidden"}
	require.NoError(t, c.AddWebhook(t.Context(), hook))
	require.NoError(t, c.TestWebhook(t.Context(), hook))
	require.NotEmpty(t, logged.AllEntries())
	for _, entry := range logged.AllEntries() {
		require.NotContains(t, entry.Message, "hidden")
	}
}

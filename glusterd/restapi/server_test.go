package restapi

import (
	"net"
	"net/http"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
)

func TestARequestThatOnlyLingersIsAnsweredWhenTheDaemonStops(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	lingering, drained := make(chan struct{}), make(chan struct{})
	server := Serve(t.Context(), listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, release := rest.UntilStopping(r.Context())
		defer release()
		close(lingering)
		<-ctx.Done()
		w.WriteHeader(http.StatusNoContent)
	}), logrus.New())
	go func() {
		defer close(drained)
		<-lingering
		server.Stop()
	}()

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+listener.Addr().String(), nil)
	require.NoError(t, err)
	answer, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, answer.Body.Close())
	require.Equal(t, http.StatusNoContent, answer.StatusCode)
	<-drained
}

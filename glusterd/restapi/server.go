// Package restapi is the daemon's REST server: it checks each request's token, and hands it to a plugin's route.
package restapi

import (
	"context"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
)

const (
	// changeTimeout bounds a request that changes the pool.
	changeTimeout = time.Minute
	// stopTimeout is how long a stopping daemon lets requests finish. It
	// outlasts a request that waits for a store which is gone.
	stopTimeout = 6 * time.Second
)

// Server serves HTTP on a listener.
type Server struct {
	server *http.Server
	done   chan struct{}
}

// Serve returns a Server that is serving.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, logger *logrus.Logger) Server {
	stopping, stop := context.WithCancel(context.Background())
	s := Server{done: make(chan struct{}), server: &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return rest.WithStopping(ctx, stopping) },
		ConnContext:       accept.Remember,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       rest.ReadTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.New(serverLog{logger}, "", 0),
	}}
	s.server.RegisterOnShutdown(stop)
	go func() {
		defer close(s.done)
		// The listener fails only by being closed.
		_ = s.server.Serve(listener)
	}()
	return s
}

// serverLog takes net/http's errors. Anyone can fail a handshake, so that
// must not fill the log.
type serverLog struct{ *logrus.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	level, text := logrus.WarnLevel, strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "http: TLS handshake error") {
		level = logrus.DebugLevel
	}
	l.Log(level, text)
	return len(line), nil
}

// Stop takes no more requests, and gives those under way some time to finish.
func (s Server) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close()
	}
	<-s.done
}

package glusterd

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/accept"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/trace"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/membership/external"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/join"
	"github.com/bricklayer-storage/bricklayer/membership/voters"
	"github.com/bricklayer-storage/bricklayer/store"
)

const (
	// changeTimeout bounds a request that changes the pool.
	changeTimeout = time.Minute
	// drainTimeout is how long a stopping daemon lets requests finish. It
	// outlasts a request that waits for a store which is gone.
	drainTimeout = 6 * time.Second
)

type restServer struct {
	server *http.Server
	done   chan struct{}
}

func serveREST(ctx context.Context, listener net.Listener, handler http.Handler, logger *logrus.Logger) restServer {
	stopping, stop := context.WithCancel(context.Background())
	s := restServer{done: make(chan struct{}), server: &http.Server{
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

func (s restServer) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close()
	}
	<-s.done
}

// router serves the plugins' routes and the daemon's own. life ends with the
// session.
func (d *daemon) router(life context.Context, node *membership.Node, id identity.Identity, guard guard, routes []rest.Route) http.Handler {
	// A redirect to a cleaned path would be a failure to GlusterD2's client.
	router := mux.NewRouter().SkipClean(true)
	for _, route := range withServiceRoutes(routes) {
		handler := route.Handler
		if route.Method != http.MethodGet {
			handler = asChange(life, node, handler)
		}
		router.Handle(route.Path, guard.before(route.Needs(), d.answer(handler))).Methods(route.Method)
	}
	router.NotFoundHandler = guard.before(rest.Viewer, d.answer(noRoute))
	router.MethodNotAllowedHandler = guard.before(rest.Viewer, d.answer(func(_ http.ResponseWriter, r *http.Request) error {
		return rest.Errorf(http.StatusMethodNotAllowed, "%s is not served on %s; GET /endpoints lists the routes", r.Method, r.URL.Path)
	}))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderRequestID, uuid.NewString())
		w.Header().Set(api.HeaderPeerID, id.PeerID.String())
		w.Header().Set(api.HeaderClusterID, id.PoolID.String())
		router.ServeHTTP(w, r)
	})
}

// asChange lets a change finish although its caller has hung up.
func asChange(life context.Context, node *membership.Node, handler rest.Handler) rest.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		done, ok := node.Guest().BeginChange()
		if !ok {
			return rest.Errorf(http.StatusServiceUnavailable, "this peer is joining a pool; try again in a moment")
		}
		defer done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), changeTimeout)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		return handler(w, r.WithContext(ctx))
	}
}

// answer turns a handler's error into its reply, and logs the request.
func (d *daemon) answer(handler rest.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		cause := trace.Request{ID: w.Header().Get(api.HeaderRequestID), Change: r.Method != http.MethodGet}
		err := handler(w, r.WithContext(trace.With(r.Context(), cause)))
		entry := d.log.WithFields(logrus.Fields{
			trace.Field: cause.ID, "method": r.Method, "path": r.URL.Path,
			"took": time.Since(began).Round(time.Millisecond),
		})
		level := cause.Level()
		if err == nil {
			entry.Log(level, "request done")
			return
		}
		status, message := explain(err)
		if status >= http.StatusInternalServerError {
			level = logrus.WarnLevel
		}
		entry.WithField("status", status).WithError(err).Log(level, "request failed")
		rest.Fail(w, status, message)
	})
}

func explain(err error) (status int, message string) {
	switch {
	case rest.StatusOf(err) != 0:
		return rest.StatusOf(err), err.Error()
	case errors.As(err, new(*store.FormatError)):
		return http.StatusConflict, err.Error()
	case errors.Is(err, external.ErrNotManaged), errors.As(err, new(*voters.TooFewPeersError)):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, store.ErrNoQuorum):
		return http.StatusServiceUnavailable, err.Error() + "; `glustercli status` shows which voters are missing"
	case errors.Is(err, store.ErrUnknownOutcome), errors.Is(err, store.ErrFull), errors.Is(err, join.ErrUnfinished):
		return http.StatusServiceUnavailable, err.Error()
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable, "the request was cut short, so its outcome is unknown; it is safe to repeat it: " + err.Error()
	}
	return http.StatusInternalServerError, err.Error()
}

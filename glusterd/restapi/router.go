package restapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/internal/trace"
	"github.com/bricklayer-storage/bricklayer/membership/external"
	"github.com/bricklayer-storage/bricklayer/membership/join"
	"github.com/bricklayer-storage/bricklayer/membership/voters"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Router hands requests to routes.
type Router struct {
	PeerID, PoolID uuid.UUID
	Guard          Guard
	// BeginChange reports whether the pool may be changed now, and holds off a join until done is called.
	BeginChange func() (done func(), ok bool)
	Log         logrus.FieldLogger
}

// Handler serves the plugins' routes and the daemon's own. life ends with the session.
func (rt Router) Handler(life context.Context, routes []rest.Route) http.Handler {
	// A redirect to a cleaned path would be a failure to GlusterD2's client.
	router := mux.NewRouter().SkipClean(true)
	for _, route := range WithServiceRoutes(routes) {
		handler := route.Handler
		if route.Method != http.MethodGet {
			handler = rt.asChange(life, handler)
		}
		router.Handle(route.Path, rt.Guard.before(route.Needs(), rt.answer(handler))).Methods(route.Method)
	}
	router.NotFoundHandler = rt.Guard.before(rest.Viewer, rt.answer(noRoute))
	router.MethodNotAllowedHandler = rt.Guard.before(rest.Viewer, rt.answer(func(_ http.ResponseWriter, r *http.Request) error {
		return rest.Errorf(http.StatusMethodNotAllowed, "%s is not served on %s; GET /endpoints lists the routes", r.Method, r.URL.Path)
	}))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderRequestID, uuid.NewString())
		w.Header().Set(api.HeaderPeerID, rt.PeerID.String())
		w.Header().Set(api.HeaderClusterID, rt.PoolID.String())
		router.ServeHTTP(w, r)
	})
}

// asChange lets a change finish although its caller has hung up.
func (rt Router) asChange(life context.Context, handler rest.Handler) rest.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		done, ok := rt.BeginChange()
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
func (rt Router) answer(handler rest.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		cause := trace.Request{ID: w.Header().Get(api.HeaderRequestID), Change: r.Method != http.MethodGet}
		err := handler(w, r.WithContext(trace.With(r.Context(), cause)))
		entry := rt.Log.WithFields(logrus.Fields{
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

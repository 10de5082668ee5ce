package metrics

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bricklayer-storage/bricklayer/internal/rest"
)

// other labels a request that matches no route. No label takes a caller's text.
const other = "other"

// requests counts what REST serves. An operation is a request that is no GET.
type requests struct {
	total, operations *prometheus.CounterVec
	duration          *prometheus.HistogramVec
	inProgress        prometheus.Gauge
}

func newRequests(registry prometheus.Registerer) requests {
	with := promauto.With(registry)
	return requests{
		total: with.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "http_requests_total", Help: "REST requests that this peer has answered.",
		}, []string{"method", "route", "code"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "http_request_duration_seconds", Help: "How long this peer took to answer.",
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2, 5, 10, 30},
		}, []string{"method", "route"}),
		operations: with.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "operations_total", Help: "Changes asked of this peer: done, refused (4xx) or failed (5xx).",
		}, []string{"operation", "outcome"}),
		inProgress: with.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "operations_in_progress", Help: "Changes that this peer has yet to answer.",
		}),
	}
}

// Instrument counts and times the requests to a handler that serves routes,
// those that it turns away included.
func (p *Plugin) Instrument(routes []rest.Route, next http.Handler) http.Handler {
	router := mux.NewRouter().SkipClean(true)
	for _, route := range routes {
		router.Handle(route.Path, p.requests.measure(route, next)).Methods(route.Method)
	}
	router.NotFoundHandler = p.requests.measure(rest.Route{Method: other, Path: other}, next)
	router.MethodNotAllowedHandler = router.NotFoundHandler
	return router
}

func (m requests) measure(route rest.Route, next http.Handler) http.Handler {
	operation := route.Method != http.MethodGet && route.Method != other
	if operation {
		// A series that starts at 1 shows no increase, and so raises no alert.
		m.operations.WithLabelValues(route.Name, outcomeOf(http.StatusInternalServerError))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if operation {
			m.inProgress.Inc()
			defer m.inProgress.Dec()
		}
		began, reply := time.Now(), &statusWriter{ResponseWriter: w}
		next.ServeHTTP(reply, r)
		status := cmp.Or(reply.status, http.StatusOK)
		m.total.WithLabelValues(route.Method, route.Path, strconv.Itoa(status)).Inc()
		m.duration.WithLabelValues(route.Method, route.Path).Observe(time.Since(began).Seconds())
		if operation {
			m.operations.WithLabelValues(route.Name, outcomeOf(status)).Inc()
		}
	})
}

func outcomeOf(status int) string {
	switch {
	case status >= http.StatusInternalServerError:
		return "failed"
	case status >= http.StatusBadRequest:
		return "refused"
	}
	return "done"
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap serves http.ResponseController.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

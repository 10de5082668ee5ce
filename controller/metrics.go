package controller

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Metrics counts the work of a daemon's controllers. A nil one counts nothing.
type Metrics struct {
	runs    *prometheus.CounterVec
	queued  *prometheus.GaugeVec
	seconds *prometheus.HistogramVec
}

// NewMetrics returns metrics that have yet to be registered.
func NewMetrics() *Metrics {
	return &Metrics{
		runs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "bricklayer_controller_runs_total", Help: "Runs of each of this peer's controllers, by result: ok or error.",
		}, []string{"controller", "result"}),
		queued: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "bricklayer_controller_queued", Help: "Keys that wait for a run, also where another peer runs the controller now.",
		}, []string{"controller"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "bricklayer_controller_run_seconds", Help: "How long the runs of each controller took.",
			Buckets: []float64{0.01, 0.1, 1, 10, 100},
		}, []string{"controller"}),
	}
}

// Collectors lists what to register.
func (m *Metrics) Collectors() []prometheus.Collector {
	return []prometheus.Collector{m.runs, m.queued, m.seconds}
}

// meter is one controller's share of the metrics.
type meter struct {
	all  *Metrics
	name string
}

func (m *Metrics) of(name string) meter { return meter{all: m, name: name} }

func (m meter) queued(change int) {
	if m.all != nil {
		m.all.queued.WithLabelValues(m.name).Add(float64(change))
	}
}

func (m meter) ran(took time.Duration, err error) {
	if m.all == nil {
		return
	}
	result := "ok"
	if err != nil {
		result = "error"
	}
	m.all.runs.WithLabelValues(m.name, result).Inc()
	m.all.seconds.WithLabelValues(m.name).Observe(took.Seconds())
}

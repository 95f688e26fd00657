// Package metrics tells Prometheus how a server is doing. No label holds anything that a caller sent.
package metrics

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/countersign-desk/countersign/store"
)

// Metrics is one server's registry.
type Metrics struct {
	registry *prometheus.Registry
	requests *prometheus.HistogramVec
}

// New registers the metrics of the process and of s.
func New(s *store.Store) *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "countersign_http_request_seconds",
			Help:    "Time to answer, by route and status.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"route", "status"}),
	}
	m.registry.MustRegister(m.requests, vitals{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Observe counts one answer. route is a line of the route table.
func (m *Metrics) Observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Observe(took.Seconds())
}

// Handler serves /metrics.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return mux
}

// vitals reads the store at each scrape.
type vitals struct{ store *store.Store }

// Describe sends nothing, because what can be collected depends on whether the database answers.
func (vitals) Describe(chan<- *prometheus.Desc) {}

func (v vitals) Collect(out chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("countersign_"+name, help, nil, labels), kind, value)
	}
	counter := func(name, help string, value float64) { send(prometheus.CounterValue, name, help, value, nil) }
	gauge := func(name, help string, value float64) { send(prometheus.GaugeValue, name, help, value, nil) }

	writer := v.store.Writer.Stats()
	counter("ledger_commits_total", "Transactions that this server's writer has finished.", float64(writer.Commits))
	counter("ledger_failed_commits_total", "Those that failed.", float64(writer.Failures))
	counter("ledger_writer_busy_seconds_total", "Time that the writer has spent in them.", writer.Busy.Seconds())
	gauge("ledger_waiting_writes", "Writes that wait for the writer.", float64(writer.Waiting))
	gauge("waiting_agents", "Requests for which an agent waits on this server.", float64(v.store.Approvals.Waiting()))

	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	now, err := v.store.Vitals(ctx)
	gauge("database_up", "Whether the database answered this scrape.", oneIf(err == nil))
	if err != nil {
		return
	}
	gauge("ledger_entries", "The size of the ledger.", float64(now.Head.Size))
	gauge("ledger_halted", "Whether a rollback waits to be acknowledged.", oneIf(now.Head.Halted != ""))
	gauge("pending_requests", "Agents' requests that wait for a decision.", float64(now.Pending))
	if check := now.LastCheck; check != nil {
		gauge("ledger_check_ok", "Whether the last ledger check passed.", oneIf(check.OK))
		gauge("ledger_check_timestamp_seconds", "When it ended.", float64(check.At.Unix()))
	}
	for _, d := range now.Streams {
		send(prometheus.GaugeValue, "stream_lag_entries", "Entries that a destination has not been sent.", float64(d.Lag), prometheus.Labels{"destination": d.Name})
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

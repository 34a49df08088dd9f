package metrics

import "github.com/prometheus/client_golang/prometheus"

// History counts what a node's part in the history comes to.
type History struct {
	// Full and Failed count refusals and events that are in no player's history.
	Full, Failed prometheus.Counter
}

// History exports those counts. Call it once.
func (m *Metrics) History() History {
	dropped := m.counter("history_dropped_total", "Refusals and events that are in no player's history, by cause: full or store.", "cause")
	return History{Full: dropped.WithLabelValues("full"), Failed: dropped.WithLabelValues("store")}
}

package metrics

import "github.com/prometheus/client_golang/prometheus"

// Local counts what local stays come to.
type Local struct {
	// Handovers is labelled by outcome.
	Handovers     *prometheus.CounterVec
	ForeignChecks prometheus.Counter
}

// Local exports those counts. Call it once.
func (m *Metrics) Local() Local {
	handovers := m.counter("handovers_total", "Connects that were local or waited for a local stay, by outcome: none, complete or missed.", "outcome")
	handovers.WithLabelValues("missed") // so that its first increase shows
	foreign := m.counter("foreign_checks_total", "Calls that the store accepted while another shard decided the player's intervals.")
	return Local{Handovers: handovers, ForeignChecks: foreign.WithLabelValues()}
}

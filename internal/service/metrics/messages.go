package metrics

// Messages exports the counts of messages, and returns how to raise them.
func (m *Metrics) Messages() (add func(step, outcome string, count int)) {
	counts := m.counter("messages_total", "Targets of messages, by step (send, receive, hand_back) and outcome.", "step", "outcome")
	counts.WithLabelValues("send", "full") // so that its first increase shows
	return func(step, outcome string, count int) { counts.WithLabelValues(step, outcome).Add(float64(count)) }
}

package metrics

// Counter exports a count that has no labels, and returns how to raise it.
func (m *Metrics) Counter(name, help string) (raise func()) {
	return m.counter(name, help).WithLabelValues().Inc
}

package history

// Resource is what a [Usage] measures.
type Resource string

// The resources.
const (
	Memory Resource = "memory"
	Disk   Resource = "disk"
)

// Usage compares a measurement after faults with one before them. Its span is the wait for
// it to come down.
type Usage struct {
	Span
	Resource                 Resource
	Name                     string
	Before, After, Allowance int64
	// Failure says why it could not be measured, if so.
	Failure string
}

// CameDown reports whether it was measured, and found within its allowance.
func (u *Usage) CameDown() bool {
	return u.Failure == "" && u.After <= u.Before+u.Allowance
}

// Freeing is a request that frees memory, repeated while Redis was full. Wanted and Done
// count messages.
type Freeing struct {
	Span
	What         string
	Wanted, Done int
	Failure      string
}

func (h *History) judgeUsage(resource Resource) func(*Finding) {
	return func(f *Finding) {
		for _, usage := range h.Usages {
			if usage.Resource != resource {
				continue
			}
			f.Judged++
			switch {
			case usage.Failure != "":
				f.violate("the %s could not be measured at %v: %s", usage.Name, usage.Span, usage.Failure)
			case !usage.CameDown():
				f.violate("the %s went from %d to %d, and stayed above %d at %v", usage.Name, usage.Before, usage.After, usage.Before+usage.Allowance, usage.Span)
			}
		}
	}
}

func (h *History) judgeFreeings(f *Finding) {
	f.Judged = len(h.Freeings)
	for _, freeing := range h.Freeings {
		switch {
		case freeing.Failure != "":
			f.violate("%s failed at %v: %s", freeing.What, freeing.Span, freeing.Failure)
		case freeing.Done < freeing.Wanted:
			f.violate("%s gave %d of %d messages at %v", freeing.What, freeing.Done, freeing.Wanted, freeing.Span)
		}
	}
}

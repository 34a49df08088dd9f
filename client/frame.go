package client

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

// A frame is the calls of one message, and then their answer. Callers write into
// it and read from it themselves, so a check allocates nothing of its own.
type frame struct {
	begun  time.Time
	passed []byte // a serialized PassedCalls
	count  int
	// The packer's lock guards the frame until it is taken.
	taken     bool
	withdrawn []parcel
	sent      int // count, less those

	done       chan struct{}
	tries      int // how many nodes may have seen it
	exceptions []*api.Exception
	err        error
	callers    sync.WaitGroup // who have yet to leave
}

// A parcel is where one caller's calls are in a frame.
type parcel struct {
	first, count int
	from, to     int // in bytes
}

func newFrame() *frame {
	const usualBytes = 2048
	return &frame{begun: time.Now(), passed: make([]byte, 0, usualBytes), done: make(chan struct{})}
}

func (f *frame) dropWithdrawn() {
	slices.SortFunc(f.withdrawn, func(a, b parcel) int { return cmp.Compare(a.first, b.first) })
	f.sent = f.count
	for _, gone := range slices.Backward(f.withdrawn) {
		f.passed, f.sent = slices.Delete(f.passed, gone.from, gone.to), f.sent-gone.count
	}
}

func (f *frame) finish(exceptions []*api.Exception, err error) {
	f.exceptions, f.err = exceptions, err
	close(f.done)
}

func (f *frame) read(own parcel, verdicts []Verdict) error {
	if f.err != nil {
		return f.err
	}
	first := own.first // as sent
	for _, gone := range f.withdrawn {
		if gone.first < own.first {
			first -= gone.count
		}
	}
	for i := range own.count {
		verdicts[i] = Verdict{Accepted: true}
	}
	for _, exception := range f.exceptions {
		from := int(exception.GetIndex()) - first
		for i := max(from, 0); i < min(from+int(exception.GetCount()), own.count); i++ {
			verdicts[i] = fromWire(exception.GetVerdict())
		}
	}
	return nil
}

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// faultTimeout bounds one fault, including the cluster's recovery from it.
	faultTimeout = 45 * time.Second
	// timeBetweenFaults lets the shards work a little before a fault takes another's place.
	timeBetweenFaults = 200 * time.Millisecond
)

// A part is a set of things that a fault has to itself. Two faults may overlap unless they share one.
type part uint

const (
	// nodeProcesses includes their disks and folders.
	nodeProcesses part = 1 << iota
	nodeLinks
	redisServer
	natsServer
	shardProcesses
	// storedData is taken by faults that lose Redis's writes, and by those that could not
	// be judged if another did.
	storedData

	// quorum has the parts whose faults can take a voter away.
	quorum = nodeProcesses | nodeLinks
)

func (p part) has(other part) bool { return p&other != 0 }

// A plannedFault has its own generator, so that its victim and length do not depend on
// the fault that it overlaps.
type plannedFault struct {
	faultKind
	random *rand.Rand
}

// A plan hands out a run's faults. It goes through the kinds in shuffled rounds, so that
// each comes up equally often.
type plan struct {
	kinds    []faultKind
	shuffler *rand.Rand
	// unplanned counts the faults of the rounds after this one.
	unplanned int
	round     []plannedFault
}

func newPlan(kinds []faultKind, seed uint64, faults int) *plan {
	return &plan{kinds: kinds, shuffler: rand.New(rand.NewPCG(seed, 0)), unplanned: faults} //nolint:gosec // seeded on purpose
}

// take returns the round's first fault that needs none of the busy parts.
func (p *plan) take(busy part) (_ plannedFault, found bool) {
	if len(p.round) == 0 {
		p.planRound()
	}
	i := slices.IndexFunc(p.round, func(fault plannedFault) bool { return !fault.parts.has(busy) })
	if i < 0 {
		return plannedFault{}, false
	}
	fault := p.round[i]
	p.round = slices.Delete(p.round, i, i+1)
	return fault, true
}

func (p *plan) planRound() {
	size := max(0, min(len(p.kinds), p.unplanned))
	p.unplanned -= size
	for _, i := range p.shuffler.Perm(len(p.kinds))[:size] {
		random := rand.New(rand.NewPCG(p.shuffler.Uint64(), 1)) //nolint:gosec // seeded on purpose
		p.round = append(p.round, plannedFault{p.kinds[i], random})
	}
}

// injectAll starts a fault whenever there is room for one, and stops at the first error.
func (e *environment) injectAll(ctx context.Context, faults *plan) (firstErr error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		plannedFault
		err error
	}
	results := make(chan result)
	var busy part
	running := 0
	for {
		for running < e.config.maxAtOnce() && firstErr == nil && e.now() < e.config.Limit {
			next, found := faults.take(busy)
			if !found {
				break
			}
			busy |= next.parts
			running++
			go func() { results <- result{next, e.inject(ctx, next)} }()
		}
		if running == 0 {
			return firstErr
		}
		over := <-results
		busy &^= over.parts
		running--
		if over.err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s, given up at %.1f s: %w", over.name, e.now().Seconds(), over.err)
			cancel()
		}
	}
}

func (e *environment) inject(ctx context.Context, planned plannedFault) error {
	if !sleep(ctx, timeBetweenFaults) {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, faultTimeout)
	defer cancel()
	fault, err := e.newFault(ctx, planned)
	if err != nil {
		return err
	}
	e.faults.add(fault)
	defer e.faults.remove(fault)
	err = planned.inject(ctx, fault)
	if err == nil {
		err = fault.awaitRecovery(ctx)
	}
	if fault.End == 0 {
		fault.End = e.now()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.history.Faults = append(e.history.Faults, fault.Fault)
	if err == nil {
		e.config.OnFault(fault.Fault)
	}
	return err
}

package client

import (
	"context"
	"sync"
)

// A taskGroup runs goroutines that may be started while the client closes.
type taskGroup struct {
	ctx    context.Context //nolint:containedctx // the group's lifetime
	cancel context.CancelFunc

	mu      sync.Mutex
	running sync.WaitGroup
}

func (g *taskGroup) init(parent context.Context) {
	g.ctx, g.cancel = context.WithCancel(parent)
}

// start runs task in the background. After stop, it runs it on the caller's
// goroutine, with a context that has ended.
func (g *taskGroup) start(task func(context.Context)) {
	g.mu.Lock()
	stopped := g.ctx.Err() != nil
	if !stopped {
		g.running.Go(func() { task(g.ctx) })
	}
	g.mu.Unlock()
	if stopped {
		task(g.ctx)
	}
}

// stop ends the tasks' context, and waits for them.
func (g *taskGroup) stop() {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()
	g.running.Wait()
}

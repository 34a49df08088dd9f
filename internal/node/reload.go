package node

import (
	"context"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
)

// Reading by content also sees a file that is swapped through a symbolic link, as
// Kubernetes and certbot do it.
const reloadEvery = 250 * time.Millisecond

// watched is files that are loaded together whenever one changes.
type watched struct {
	what  string
	paths []string
	// loaded is their text when load was last called.
	loaded string
	load   func(text string) error
}

// read leaves out a file that cannot be read, which load then finds wanting.
func (w *watched) read() (text string) {
	for _, path := range w.paths {
		if path != "" {
			part, _ := secret.ReadFile(path)
			text += part
		}
	}
	return text
}

// keepLoaded waits until the files have come to rest: one that is half written
// could withdraw a secret.
func (n *Node) keepLoaded(ctx context.Context, files watched) {
	ticker := time.NewTicker(reloadEvery)
	defer ticker.Stop()
	for previous := files.loaded; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		text := files.read()
		if text == previous && text != files.loaded {
			files.loaded = text
			if err := files.load(text); err != nil {
				n.log.Error("cannot reload "+files.what+"; going on as before", "because", err)
			} else {
				n.log.Info("reloaded " + files.what)
			}
		}
		previous = text
	}
}

// watchFiles starts before the node joins: a corrected secret may be what it waits for.
func (n *Node) watchFiles(ctx context.Context) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var watching sync.WaitGroup
	for _, files := range n.watched {
		watching.Go(func() { n.keepLoaded(life, files) })
	}
	n.undo = append(n.undo, watching.Wait, end)
	return nil
}

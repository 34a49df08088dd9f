package node

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
)

// Files are polled and compared by content. That also detects a file that is swapped
// through a symbolic link, as Kubernetes and certbot do it.
const reloadInterval = 250 * time.Millisecond

// watchedFiles are loaded together whenever one of them changes.
type watchedFiles struct {
	what  string
	paths []string
	// loaded is their text when load was last called.
	loaded string
	load   func(text string) error
}

// read returns the text of all the files. It skips one that cannot be read, for which
// load then reports an error.
func (w *watchedFiles) read() (text string) {
	for _, path := range w.paths {
		if path != "" {
			part, _ := secret.ReadFile(path)
			text += part
		}
	}
	return text
}

// watchFiles runs before the node joins, since the join may be waiting for a corrected secret.
func (n *Node) watchFiles(ctx context.Context) error {
	for _, files := range n.watched {
		n.runUntilClosed(ctx, func(ctx context.Context) { n.reloadOnChange(ctx, files) })
	}
	return nil
}

// reloadOnChange loads changed files once they read the same twice in a row. A file that
// is only half written could withdraw a secret.
func (n *Node) reloadOnChange(ctx context.Context, files watchedFiles) {
	ticker := time.NewTicker(reloadInterval)
	defer ticker.Stop()
	previous := files.loaded
	for {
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

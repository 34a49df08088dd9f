package httpapi

import (
	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport/console"
)

// consoleFile answers every path that is no route.
func consoleFile(e *exchange) error {
	file := console.File(e.r.URL.Path)
	switch {
	case file == nil:
		return api.Errorf(api.CodeNotFound, "there is no route %.100q", e.r.URL.Path)
	case !isGet(e.r):
		return e.wrongVerb("GET")
	}
	file.ServeHTTP(e.w, e.r)
	return nil
}

// Package service holds what the use cases share. The use cases themselves are in six
// packages, each one small type whose Config says what it needs:
//
//   - checks judges calls
//   - players connects and disconnects them, and keeps their marks and their shards' missions
//   - catalog reads and changes the registry
//   - messaging sends and receives messages
//   - insight answers what has happened, and to whom
//   - admin manages the cluster, its tokens and its backups
//
// Package services builds all six.
//
// A use case takes and returns the messages of package api, and knows no transport. By the
// time it is called, the transport has authorized the caller. It has also checked that the
// node has caught up, except for a stream and for the two operations that describe a starting
// node. Every error that a use case returns is understood by api.AsError.
//
// All services are safe for concurrent use. They change the store under
// [context.WithoutCancel], so that a change finishes, and its event goes out, even after the
// caller has hung up. The store's own timeout still bounds it.
package service

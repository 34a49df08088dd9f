// Package messages tests messages between shards through the APIs of real nodes.
package messages

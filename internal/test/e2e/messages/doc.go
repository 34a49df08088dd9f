// Package messages tests messages between shards through the doors of real nodes.
package messages

// Package upgrade takes a cluster of the last release to this version and back, node
// by node, while shards that were built against that release keep playing.
//
// "make test-upgrade" runs it. It unpacks the released commit, and names that folder
// in $RELEASED_SOURCE.
package upgrade

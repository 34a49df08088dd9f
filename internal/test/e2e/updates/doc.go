// Package updates tests the versions of modules on a cluster of real nodes.
package updates

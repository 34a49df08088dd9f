package failover

import (
	"crypto/rand"
	"strconv"
	"sync/atomic"
)

// IDs makes ids that are unique among all clients, by which the cluster recognises a
// repeat. An id is a random prefix and a number. IDs is safe for concurrent use.
type IDs struct {
	prefix string
	count  atomic.Uint64
}

// NewIDs returns IDs with a new prefix.
func NewIDs() IDs { return IDs{prefix: rand.Text()[:13]} }

// Next returns a new id.
func (ids *IDs) Next() string {
	var scratch [32]byte
	return string(ids.Append(scratch[:0], ids.Reserve(1)))
}

// Reserve sets aside count consecutive numbers for [IDs.Append], and returns the first.
func (ids *IDs) Reserve(count uint64) uint64 { return ids.count.Add(count) - count }

// Append appends the id that has a reserved number to text.
func (ids *IDs) Append(text []byte, number uint64) []byte {
	text = append(text, ids.prefix...)
	return strconv.AppendUint(text, number, 32)
}

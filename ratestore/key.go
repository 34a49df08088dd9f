package ratestore

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
)

// No UTF-8 text holds these bytes, so no two keys are spelled alike.
const keyMark, methodMark, shardMark = "\xff", "\xfe", "\xfd"

const idDigits = 8

// Key names one interval of an identity. What its scope leaves out is empty.
type Key struct {
	RPCID                 int32
	Target, Method, Shard string
}

// intervalKey is a [Key] as it is kept. Most have only a target, and cost no more.
type intervalKey struct {
	rpcID int32
	// text is the target, then the method and the shard, if any, each after its mark.
	text string
}

func (a *Attempt) key() intervalKey {
	key := Key{RPCID: a.RPCID, Method: a.Method}
	if !a.AnyTarget {
		key.Target = a.Target
	}
	if a.PerShard {
		key.Shard = a.Shard
	}
	return key.joined()
}

func (k Key) joined() intervalKey {
	key := intervalKey{k.RPCID, k.Target}
	if k.Method != "" {
		key.text += methodMark + k.Method
	}
	if k.Shard != "" {
		key.text += shardMark + k.Shard
	}
	return key
}

// kept lets go of the request that the text may be a small part of.
func (k intervalKey) kept() intervalKey {
	return intervalKey{k.rpcID, strings.Clone(k.text)}
}

func (k intervalKey) parsed() Key {
	rest, shard, _ := strings.Cut(k.text, shardMark)
	target, method, _ := strings.Cut(rest, methodMark)
	return Key{k.rpcID, target, method, shard}
}

// storedBytes is the length of what appendStored adds.
func (k intervalKey) storedBytes() int {
	return 2 + len(keyMark) + idDigits + len(k.text)
}

// appendStored adds the key as lua/rule.lua lays it out.
//
//nolint:gosec // three strings of at most 256 bytes; an id keeps its bits
func (k intervalKey) appendStored(packed []byte) []byte {
	var id [idDigits / 2]byte
	binary.BigEndian.PutUint32(id[:], uint32(k.rpcID))
	packed = binary.BigEndian.AppendUint16(packed, uint16(k.storedBytes()-2))
	return append(hex.AppendEncode(append(packed, keyMark...), id[:]), k.text...)
}

// ParseKey reads the key of an entry in Redis, with the length that it starts with.
func ParseKey(stored string) (_ Key, ok bool) {
	const idAt, textAt = 3, 3 + idDigits
	if len(stored) < textAt || int(binary.BigEndian.Uint16([]byte(stored[:2]))) != len(stored)-2 || stored[2:idAt] != keyMark {
		return Key{}, false
	}
	id, err := strconv.ParseUint(stored[idAt:textAt], 16, 32)
	if err != nil {
		return Key{}, false
	}
	return intervalKey{int32(id), stored[textAt:]}.parsed(), true //nolint:gosec // an id keeps its bits
}

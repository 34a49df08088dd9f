package fsm

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardwarden/shardwarden/registry"
)

// These are above the largest registry, history and set of tokens that the limits allow.
const (
	maxStoredObjects     = 330_000
	maxStoredListEntries = 1_000_000
	maxStoredTextBytes   = 190 << 20
	// maxTokenBytes bounds one JSON token and the space before it. Escapes can make text six
	// times as long.
	maxTokenBytes = 16 << 10
)

var errTooLarge = errors.New("it holds more than any registry can")

// checkSize guards against a small file that decompresses to a huge one. It reads JSON in
// constant memory, and fails if decoding it would take more than any file of a node does.
func checkSize(source io.Reader) error {
	// The decoder buffers a whole value before it returns, so limit what it may read
	// for each token.
	input := &io.LimitedReader{R: source}
	decoder := jsontext.NewDecoder(input, jsontext.AllowDuplicateNames(true))
	var objects, entries, text int
	for {
		start := decoder.InputOffset()
		within, position := decoder.StackIndex(decoder.StackDepth())
		input.N = 4 * maxTokenBytes
		token, err := decoder.ReadToken()
		if err != nil && input.N == 0 || decoder.InputOffset()-start > maxTokenBytes {
			return fmt.Errorf("%w: a value of over %d bytes", errTooLarge, maxTokenBytes)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if token.Kind() == '{' || (token.Kind() == 'n' && within == '[') { // null stands for a zero object
			objects++
		}
		if within == '[' && token.Kind() != ']' {
			entries++
		}
		isName := within == '{' && position%2 == 0
		if token.Kind() == '"' && !isName {
			text += len(token.String())
		}
		if objects > maxStoredObjects || entries > maxStoredListEntries || text > maxStoredTextBytes || decoder.StackDepth() > registry.MaxNesting {
			return errTooLarge
		}
	}
}

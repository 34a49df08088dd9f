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
	// maxStepBytes is one value and the space before it. Escapes make text six times as long.
	maxStepBytes = 16 << 10
)

var errHeavy = errors.New("it holds more than any registry can")

// weigh reads JSON in constant memory, and fails if decoding it would take more
// than the largest honest file does. A small file can unpack to anything.
func weigh(source io.Reader) error {
	// The decoder buffers a whole value before it returns, so its supply is rationed.
	ration := &io.LimitedReader{R: source}
	decoder := jsontext.NewDecoder(ration, jsontext.AllowDuplicateNames(true))
	for objects, entries, text := 0, 0, 0; ; {
		start := decoder.InputOffset()
		within, position := decoder.StackIndex(decoder.StackDepth())
		ration.N = 4 * maxStepBytes
		token, err := decoder.ReadToken()
		switch {
		case err != nil && ration.N == 0, decoder.InputOffset()-start > maxStepBytes:
			return fmt.Errorf("%w: a value of over %d bytes", errHeavy, maxStepBytes)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if token.Kind() == '{' || (token.Kind() == 'n' && within == '[') { // null stands for a zero object
			objects++
		}
		if within == '[' && token.Kind() != ']' {
			entries++
		}
		if isName := within == '{' && position%2 == 0; token.Kind() == '"' && !isName {
			text += len(token.String())
		}
		if objects > maxStoredObjects || entries > maxStoredListEntries || text > maxStoredTextBytes || decoder.StackDepth() > registry.MaxNesting {
			return errHeavy
		}
	}
}

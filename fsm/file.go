package fsm

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	streaming "github.com/go-json-experiment/json"

	"github.com/shardwarden/shardwarden/registry"
)

// A snapshot or a backup is the line "shardwarden <kind> <format>", gzipped
// JSON, and the SHA-256 of both.

// maxUnsealedBytes is above the largest registry that the limits allow.
const maxUnsealedBytes = 1 << 30

func seal(kind string, format int, content any) ([]byte, error) {
	file := bytes.NewBufferString(fmt.Sprintf("shardwarden %s %d\n", kind, format))
	packer, err := gzip.NewWriterLevel(file, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	encoder := json.NewEncoder(packer)
	encoder.SetEscapeHTML(false)
	if err := errors.Join(encoder.Encode(content), packer.Close()); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(file.Bytes())
	return append(file.Bytes(), sum[:]...), nil
}

func unseal(kind string, file []byte, content formatted) (format int, err error) {
	rest, ok := bytes.CutPrefix(file, []byte("shardwarden "+kind+" "))
	if !ok {
		return 0, fmt.Errorf("not a Shardwarden %s", kind)
	}
	_, rest, _ = bytes.Cut(rest, []byte("\n"))
	if len(rest) < sha256.Size || sha256.Sum256(file[:len(file)-sha256.Size]) != [sha256.Size]byte(rest[len(rest)-sha256.Size:]) {
		return 0, fmt.Errorf("the %s is cut short or altered: its checksum is wrong", kind)
	}
	format, named := sealedFormat(kind, file)
	if !named {
		return 0, fmt.Errorf("the %s names no format", kind)
	}
	if err := checkFormat(format); err != nil {
		return 0, err
	}
	// Both passes stream, so the unpacked text is never in memory.
	for _, pass := range []func(io.Reader) error{weigh, func(text io.Reader) error { return decodeStrictly(text, content) }} {
		unpacker, err := gzip.NewReader(bytes.NewReader(rest[:len(rest)-sha256.Size]))
		if err == nil {
			err = pass(io.LimitReader(unpacker, maxUnsealedBytes))
		}
		if err != nil {
			return 0, fmt.Errorf("the %s cannot be read: %w", kind, err)
		}
	}
	return format, checkLabel(kind, format, content.format())
}

// sealedFormat returns the format that a file's first line names.
func sealedFormat(kind string, file []byte) (format int, named bool) {
	line, _, _ := bytes.Cut(file, []byte("\n"))
	number, sealed := bytes.CutPrefix(line, []byte("shardwarden "+kind+" "))
	format, err := strconv.Atoi(string(number))
	return format, sealed && err == nil
}

func decodeStrictly(text io.Reader, content any) error {
	return streaming.UnmarshalRead(text, content, streaming.RejectUnknownMembers(true))
}

// storedRegistry is a registry inside a snapshot or a backup.
type storedRegistry struct {
	Revision    uint64            `json:"revision"`
	Fingerprint string            `json:"fingerprint"`
	Modules     []registry.Module `json:"modules"`
}

func store(r *registry.Registry) storedRegistry {
	return storedRegistry{r.Revision(), r.Fingerprint(), r.Manifest().Modules}
}

func (s storedRegistry) load() (*registry.Registry, error) {
	loaded, err := registry.Load(registry.Manifest{Modules: s.Modules}, s.Revision)
	if err != nil {
		return nil, err
	}
	if loaded.Fingerprint() != s.Fingerprint {
		return nil, fmt.Errorf("the registry has fingerprint %s, but was saved with %s", loaded.Fingerprint(), s.Fingerprint)
	}
	return loaded, nil
}

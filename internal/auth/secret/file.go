package secret

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// ReadFile returns the text of a file that holds a secret, a token, a key or a
// password, without its last line break.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path) //nolint:gosec // the operator's own file
	if err != nil {
		return "", err
	}
	defer file.Close()
	// Windows PowerShell writes UTF-16, and Notepad a byte-order mark.
	content, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFileBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", err
	}
	text := strings.TrimRight(string(content), "\r\n")
	if text == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return text, nil
}

// Load reads a secret file.
func Load(path string) (*Keyring, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	keyring, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keyring, nil
}

package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// plain escapes control characters, so that a name that someone else chose cannot forge a
// line of output or send escape codes to the terminal.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// plainJSON does the same with JSON escapes, so the JSON keeps its meaning. Encoders leave
// some control characters as they are, such as U+009B, which starts an escape code.
func plainJSON(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func printJSON(text []byte) error {
	_, err := os.Stdout.WriteString(plainJSON(string(text)))
	return err
}

var tokenOrSecret = regexp.MustCompile(`(sw[ts]_)[A-Za-z0-9]{16,}`)

// redact hides a token or secret that a user passed by mistake, where a name belongs.
func redact(text string) string {
	return tokenOrSecret.ReplaceAllString(text, "${1}REDACTED")
}

// logOutput redacts and escapes each line of a node's log.
type logOutput struct{ to io.Writer }

func (o logOutput) Write(line []byte) (int, error) {
	_, err := io.WriteString(o.to, plainJSON(redact(string(line))))
	return len(line), err
}

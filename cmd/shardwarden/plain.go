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

// plain keeps names that others chose from forging lines or driving the terminal.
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

// plainJSON is plain for JSON, whose meaning it keeps. Encoders leave some control
// characters as they are, such as U+009B, which starts an escape code.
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

// redact is for a token that was put where a name belongs. Nothing prints one on purpose.
func redact(text string) string {
	return tokenOrSecret.ReplaceAllString(text, "${1}REDACTED")
}

// logOutput is the last thing that each line of a node's log passes.
type logOutput struct{ to io.Writer }

func (o logOutput) Write(line []byte) (int, error) {
	_, err := io.WriteString(o.to, plainJSON(redact(string(line))))
	return len(line), err
}

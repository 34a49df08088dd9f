package main

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/shardwarden/shardwarden/internal/shared/parse"
)

// typedValues makes kong read values as people type them, whether they come from the
// command line, a variable or a file.
func typedValues() []kong.Option {
	return []kong.Option{
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)),
		kong.PostBuild(func(parser *kong.Kong) error {
			return kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error {
				if flag, ok := node.(*kong.Flag); ok {
					tidyBeforeDecoding(flag)
				}
				return next(nil)
			})
		}),
	}
}

func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	duration, err := parse.Duration(text)
	if err != nil {
		return fmt.Errorf("%w, not %q", err, text)
	}
	target.SetInt(int64(duration))
	return nil
}

var (
	// spacedComma matches what a backslash escapes too, as its group, so that "a\, b" stays whole.
	spacedComma  = regexp.MustCompile(`(\\.)|\s*(,)\s*`)
	leadingZeros = regexp.MustCompile(`^0+(\d+)$`)
)

// withoutPadding keeps kong and strconv from reading 010 as octal.
func withoutPadding(number string) string {
	return leadingZeros.ReplaceAllString(strings.TrimSpace(number), "$1")
}

// tidyBeforeDecoding lets an enum have capitals, a list spaces after its commas, and a number leading zeros.
func tidyBeforeDecoding(flag *kong.Flag) {
	var tidy func(string) string
	switch {
	case flag.Enum != "":
		tidy = func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	case flag.Target.Type() == reflect.TypeFor[[]string]():
		tidy = func(text string) string { return spacedComma.ReplaceAllString(text, "$1$2") }
	case flag.Target.CanInt() || flag.Target.CanUint():
		tidy = withoutPadding
	default:
		return
	}
	mapper := flag.Mapper
	flag.Mapper = kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		token := ctx.Scan.Peek()
		if text, ok := token.Value.(string); ok && token.IsValue() {
			ctx.Scan.Pop()
			ctx.Scan.PushTyped(tidy(text), token.Type)
		}
		return mapper.Decode(ctx, target)
	})
}

// A position is the value of a flag such as --position -3,0,4. It may also be several
// words, as in --position -3 0 4, or one number at each repeat of the flag.
type position []float64

// Decode is called by kong. It takes words that kong would otherwise take for flags.
func (p *position) Decode(ctx *kong.DecodeContext) error {
	const mostWords = 3
	var words []string
	for len(words) < mostWords && !ctx.Scan.Peek().IsEOL() {
		word := ctx.Scan.Peek().String()
		_, isNumber := parse.Float(strings.TrimSuffix(word, ","))
		if len(words) > 0 && !isNumber {
			break
		}
		ctx.Scan.Pop()
		words = append(words, word)
		if !isNumber {
			break // it is the whole position
		}
	}
	text := strings.Join(words, " ")
	if text == "" && len(words) == 1 { // a script's variable for an unknown position
		return nil
	}
	if coordinate, isNumber := parse.Float(text); isNumber {
		*p = append(*p, coordinate)
		return nil
	}
	coordinates, err := parse.Position(text)
	if err != nil {
		return fmt.Errorf("%w, not %q", err, text)
	}
	*p = append(*p, coordinates...)
	return nil
}

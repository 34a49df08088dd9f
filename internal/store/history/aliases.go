package history

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// IdentitiesWithAlias returns the identities that last connected with an alias, the latest first.
func (s *Store) IdentitiesWithAlias(ctx context.Context, alias string) ([]string, error) {
	tables, _, err := s.read(ctx, aliasKeys(alias))
	if err != nil {
		return nil, err
	}
	var all table
	for _, t := range tables {
		all.rows = append(all.rows, t.rows...)
	}
	all.sortLatestFirst()
	var identities []string
	for _, identity := range all.fields() {
		if !slices.Contains(identities, identity) {
			identities = append(identities, identity)
		}
	}
	return identities, nil
}

// aliasKeys returns the key of an alias as it is spelled, which is the only one that the first
// release knows, and the key of how it reads, if that differs.
func aliasKeys(alias string) []tableKey {
	keys := []tableKey{{identitiesOf, foldCase(alias)}}
	read := tableKey{identitiesOf, foldCase(asRead(alias))}
	if read.name != "" && read != keys[0] {
		keys = append(keys, read)
	}
	return keys
}

// foldCase converts to upper case first, so that both lower-case forms of sigma and of i match.
func foldCase(text string) string {
	return strings.ToLower(strings.ToUpper(text))
}

// escaped matches how the console and the command show an invisible character.
var escaped = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-7][0-9a-fA-F]|[abfnrtv])`)

// asRead is what someone who sees a name would type: it has no invisible characters, no
// outer spaces, and one space between words.
func asRead(name string) string {
	name = escaped.ReplaceAllStringFunc(name, func(escape string) string {
		character, _ := strconv.Unquote(`"` + escape + `"`) // half of a surrogate pair gives nothing
		return character
	})
	name = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Cf) && !unicode.IsSpace(r) {
			return -1
		}
		return r
	}, name)
	return strings.Join(strings.Fields(name), " ")
}

package wirejson

import "github.com/go-json-experiment/json/jsontext"

// tokenField may appear in any request, for callers that cannot set a header.
const tokenField = "token"

// Token returns the access token in a body, or "". It decodes nothing else and stops
// as soon as it has the token, so the start of a body may be enough. If the JSON is
// invalid before that point, the error is an [*api.Error].
func Token(body []byte) (token string, err error) {
	err = readWithRepair(normalize(body), func(body []byte, _ bool) (err error) {
		token, err = findToken(newTokenizer(body))
		return err
	})
	if err != nil {
		return "", err
	}
	return token, nil
}

func findToken(d *jsontext.Decoder) (string, error) {
	first, err := d.ReadToken()
	if err != nil || first.Kind() != '{' {
		return "", err
	}
	for {
		name, err := d.ReadToken()
		if err != nil || name.Kind() == '}' {
			return "", err
		}
		if name.String() == tokenField && d.PeekKind() == '"' {
			value, err := d.ReadToken()
			return value.String(), err
		}
		if err := d.SkipValue(); err != nil {
			return "", err
		}
	}
}

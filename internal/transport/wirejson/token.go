package wirejson

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// tokenField may stand in any request, for callers that can set no header.
const tokenField = "token"

// Token returns the token in a body, or "". It decodes nothing else and stops once
// it has it, so the start of a body may be enough. The error is an [*api.Error] for
// JSON that breaks before that.
func Token(body []byte) (string, error) {
	body = normalize(body)
	d := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true))
	next, err := d.ReadToken()
	for isObject := next.Kind() == '{'; isObject && err == nil; {
		if next, err = d.ReadToken(); err != nil || next.Kind() == '}' {
			break
		}
		if next.String() != tokenField || d.PeekKind() != '"' {
			err = d.SkipValue()
		} else if next, err = d.ReadToken(); err == nil {
			return next.String(), nil
		}
	}
	if err != nil {
		return "", explain(body, err)
	}
	return "", nil
}

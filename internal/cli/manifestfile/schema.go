package manifestfile

import _ "embed"

// Schema is the JSON Schema of a manifest. It asks for the plain spelling of each value,
// where the parser also takes others, such as "yes" or "0x10".
//
//go:embed manifest.schema.json
var Schema string

package api

import _ "embed" // For the document.

//go:embed openapi.yaml
var openAPI string

// OpenAPI returns the description of the API that GET /openapi.yaml serves.
func OpenAPI() string { return openAPI }

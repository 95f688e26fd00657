// Package schemas holds the published, versioned descriptions of our formats.
package schemas

import (
	"bytes"
	"embed"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Files holds each JSON Schema and example under the path at which it is served.
//
//go:embed ai-agent-approval-event evidence-bundle
var Files embed.FS

// ApprovalEvent is the schema of an approval event, version 1.0.0.
var ApprovalEvent = load("ai-agent-approval-event/v1/schema.json")

// BundleManifests holds the schema of an evidence bundle's manifest, by its format version.
var BundleManifests = map[string]Schema{
	"1": load("evidence-bundle/v1/manifest.schema.json"),
	"2": load("evidence-bundle/v2/manifest.schema.json"),
}

// Schema is compiled on first use, so commands that validate nothing start quickly.
type Schema struct{ compiled func() *jsonschema.Schema }

func load(path string) Schema {
	return Schema{sync.OnceValue(func() *jsonschema.Schema {
		text, err := Files.ReadFile(path)
		if err != nil {
			panic(err)
		}
		doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			panic(err)
		}
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat()
		url := "embedded:///" + path
		if err := compiler.AddResource(url, doc); err != nil {
			panic(err)
		}
		return compiler.MustCompile(url)
	})}
}

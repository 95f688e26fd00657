package agent

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/countersign-desk/countersign/client"
)

func toolsIn(listing jsontext.Value) (tools []jsontext.Value) {
	_ = json.Unmarshal(field(listing, "tools"), &tools, lenient) // then there are none
	return tools
}

// describeTools tells Countersign what the server says of its tools, so that it can raise an alert when that changes.
func (r *relay) describeTools(from caller, listing jsontext.Value) {
	described := client.ToolList{Server: r.serverName()}
	for _, tool := range toolsIn(wellFormed(listing)) {
		if schema := field(tool, "outputSchema"); schema != nil {
			r.outputSchemas.Store(textField(tool, "name"), schema)
		}
		definition := withField(withField(tool, nil, "_meta"), nil, "icons") // no model reads those
		described.Tools = append(described.Tools, client.ToolDefinition{Name: textField(tool, "name"), Definition: []byte(definition)})
	}
	if from.gate == nil || described.Tools == nil {
		return
	}
	r.inBackground(func(caller) {
		if err := from.gate.DescribeTools(context.Background(), described); err != nil {
			slog.Warn("Countersign was not told of the server's tools, so it may miss a change", "error", err)
		}
	})
}

// fitsOutput reports whether a client that was shown the tool's output schema would accept structured content.
func (p *Proxy) fitsOutput(tool string, structured jsontext.Value) bool {
	listed, known := p.outputSchemas.Load(tool)
	if !known || structured == nil {
		return true
	}
	const name = "urn:tool:output"
	document, documentErr := jsonschema.UnmarshalJSON(bytes.NewReader(listed.(jsontext.Value)))
	value, valueErr := jsonschema.UnmarshalJSON(bytes.NewReader(structured))
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a server's schema may not make us read anything
	compiler.AssertFormat()
	if cmp.Or(documentErr, valueErr, compiler.AddResource(name, document)) != nil {
		return true
	}
	schema, err := compiler.Compile(name)
	return err != nil || schema.Validate(value) == nil
}

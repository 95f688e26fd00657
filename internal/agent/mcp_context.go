package agent

import (
	"cmp"
	"context"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// maxSourceBytes is the gate's limit on an id.
const maxSourceBytes = 256

// readContext puts a resource or a prompt to the gate before the client sees it, so that it raises the taint.
func (r *relay) readContext(ctx context.Context, x *exchange) message {
	var params struct {
		URI  string `json:"uri"`
		Name string `json:"name"`
	}
	if refused := readParams(x.request, &params); refused != nil {
		return *refused
	}
	if refused := r.learnName(ctx, x); refused != nil {
		return *refused
	}
	response := r.response(ctx, x)
	if response.ours {
		return response
	}
	content := response.Result
	if response.Error != nil { // it may quote the data, which goes where policy's paths look for it
		content = renamed(response.Error, "data", "structuredContent")
	}
	source := cmp.Or(params.URI, "resource")
	if strings.Contains(strings.ToLower(x.request.Method), "prompts") {
		source = "prompt:" + params.Name
	}
	source = strings.Join(strings.FieldsFunc(source, unicode.IsControl), "")
	call := x.from.session
	call.HookType = "PRE_CONTEXT_INJECTION"
	call.Input = []byte(encode(contextInput{
		Server: r.serverName(), Source: strings.ToValidUTF8(source[:min(len(source), maxSourceBytes)], ""), Content: wellFormed(content),
	}))
	permit, err := x.from.gate.Authorize(ctx, call)
	if err != nil {
		return message{Version: "2.0", ID: x.request.ID, Error: errorOf(codeInternal, err.Error())}
	}
	if content = field([]byte(permit.Input), "content"); permit.Changed && response.Error != nil {
		response.Error = renamed(content, "structuredContent", "data")
	} else if permit.Changed {
		response.Result = content
	}
	return response
}

func renamed(object jsontext.Value, from, to string) jsontext.Value {
	return withField(withField(object, nil, from), field(object, from), to)
}

type contextInput struct {
	Server  string         `json:"server"`
	Source  string         `json:"source"`
	Content jsontext.Value `json:"content"`
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

const (
	// listingTimeout allows for a server that is downloaded when it first starts.
	listingTimeout = 2 * time.Minute
	maxToolPages   = 1000
)

func toolsIn(listing jsontext.Value) (tools []jsontext.Value) {
	_ = json.Unmarshal(field(listing, "tools"), &tools, lenient) // then there are none
	return tools
}

// describeTools tells Countersign what the server says of its tools, so that it can raise an alert when that changes.
func (r *relay) describeTools(from caller, listing jsontext.Value) {
	described := client.ToolList{Server: r.serverName()}
	for _, tool := range toolsIn(wellFormed(listing)) {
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

// listTools connects as a client, and returns the definitions of all the server's tools.
func (p *Proxy) listTools(ctx context.Context) (tools []jsontext.Value, _ error) {
	ctx, stop := context.WithTimeout(ctx, listingTimeout)
	defer stop()
	from, responses := p.onlyCaller(), make(chan message, 1)
	r, err := p.connect(from, false, func(m message) {
		if m.isResponse() {
			responses <- m
		}
	})
	if err != nil {
		return nil, err
	}
	defer r.close()
	ask := func(id int, method string, params jsontext.Value) (jsontext.Value, error) {
		r.fromClient(ctx, from, message{Version: "2.0", ID: jsontext.Value(strconv.Itoa(id)), Method: method, Params: params})
		select {
		case response := <-responses:
			if response.Error != nil {
				return nil, fmt.Errorf("the MCP server refused %s: %s", method, textField(response.Error, "message"))
			}
			return response.Result, nil
		case <-r.ended:
			return nil, r.cause
		case <-ctx.Done():
			return nil, fmt.Errorf("the MCP server did not answer %s: %w", method, ctx.Err())
		}
	}
	const hello = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"countersign","version":"1"}}`
	if _, err := ask(0, "initialize", jsontext.Value(hello)); err != nil {
		return nil, err
	}
	r.notify(ctx, message{Version: "2.0", Method: "notifications/initialized"})
	params := jsontext.Value("{}")
	for page := range maxToolPages {
		listing, err := ask(page+1, "tools/list", params)
		if tools = append(tools, toolsIn(listing)...); err != nil || textField(listing, "nextCursor") == "" {
			return tools, err
		}
		params = withField(params, field(listing, "nextCursor"), "cursor")
	}
	return nil, errors.New("the MCP server's list of tools does not end")
}

package client

import (
	"context"
	"encoding/json"
)

// ToolList is the body of POST /v1/tools: what an MCP server says of its tools.
type ToolList struct {
	Server string           `json:"server"`
	Tools  []ToolDefinition `json:"tools"`
}

// ToolDefinition is one of them. Definition is all that a model is told of it.
type ToolDefinition struct {
	Name       string          `json:"name"`
	Definition json.RawMessage `json:"definition"`
}

// ToolChanges is the answer.
type ToolChanges struct {
	Changed []string `json:"changed"` // the tools that were known, and now have a definition that was not
}

// DescribeTools has the server raise an alert for each tool whose definition has changed.
func (c *Client) DescribeTools(ctx context.Context, list ToolList) error {
	_, _, err := post[ToolChanges](ctx, c, "/v1/tools", list)
	return err
}

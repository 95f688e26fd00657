package client

import (
	"context"
	"time"
)

// Caller is the answer of GET /v1/whoami: what a key is good for.
type Caller struct {
	Agent     string    `json:"agent"`
	KeyID     string    `json:"key_id"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Person    *Person   `json:"person,omitzero"` // nil for a shared key
}

// Person is who holds a credential from `countersign login`.
type Person struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	RequestedBy string   `json:"requested_by"` // what their calls are recorded with
	Groups      []string `json:"groups"`
}

// WhoAmI asks whose key the client presents.
func (c *Client) WhoAmI(ctx context.Context) (Caller, error) {
	var caller Caller
	err := c.DoJSON(ctx, Message{Path: "/v1/whoami"}, &caller)
	return caller, err
}

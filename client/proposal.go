package client

import "context"

// PolicyProposal is the body of POST /v1/policy/proposals.
type PolicyProposal struct {
	Source string `json:"source"`
	Reason string `json:"reason,omitempty"`
}

// Proposed is its answer.
type Proposed struct {
	Request *Request `json:"request,omitzero"` // nil when that policy is in force already
}

// ProposePolicy asks the admins to publish a policy. The key needs the scope propose.
func (c *Client) ProposePolicy(ctx context.Context, proposal PolicyProposal) (Proposed, error) {
	proposed, _, err := post[Proposed](ctx, c, "/v1/policy/proposals", proposal)
	return proposed, err
}

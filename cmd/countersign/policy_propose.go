package main

import (
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/policy"
)

type policyProposeCommand struct {
	File   string `arg:"" help:"The policy file."`
	Reason string `placeholder:"TEXT" help:"For the admins to read, such as the commit's message and address."`
	clientFlags
}

func (c *policyProposeCommand) Run(ctx context.Context) error {
	file, _, err := readPolicy(c.File)
	if err != nil {
		return err
	}
	source, err := policy.Text(file)
	if err != nil {
		return err
	}
	server, err := c.client()
	if err != nil {
		return wrongUse("%w", err)
	}
	proposed, err := server.ProposePolicy(ctx, client.PolicyProposal{Source: source, Reason: c.Reason})
	switch {
	case err != nil:
		return err
	case proposed.Request == nil:
		fmt.Printf("%s is in force already.\n", c.File)
	default:
		fmt.Printf("Proposed. It takes effect when an admin approves %s\n", proposed.Request.URL)
	}
	return nil
}

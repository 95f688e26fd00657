package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/access"
)

type keysCommand struct {
	Create keysCreateCommand `cmd:"" help:"Print a new API key, and create its agent if need be."`
}

type keysCreateCommand struct {
	Agent     string        `required:"" placeholder:"NAME" help:"The agent that the key belongs to."`
	Owner     string        `placeholder:"EMAIL" help:"Who answers for the agent, and so may not decide its requests. Needed for the gate."`
	Scope     []string      `default:"gate" help:"Any of gate, ingest and read."`
	ExpiresIn time.Duration `placeholder:"DURATION" help:"The key's life, such as 720h. Default: no expiry."`
	storageFlags
}

func (c *keysCreateCommand) Run(ctx context.Context) error {
	storage, err := c.storage()
	if err != nil {
		return err
	}
	if !storage.Used() {
		fmt.Fprintf(os.Stderr, "No server has used %s yet. The key is for one that is started with that --data-dir.\n", storage.DataDir)
	}
	return workOn(ctx, storage, func(s *store.Store) error {
		before, _ := s.Access.Agent(ctx, strings.TrimSpace(c.Agent)) // absent, for a new agent
		key, err := s.Access.CreateKeyByCommand(ctx, access.NewKey{Agent: c.Agent, Scopes: c.Scope, Life: c.ExpiresIn}, c.Owner)
		if refusal := fault.From(err); refusal != nil && refusal.Status < http.StatusInternalServerError {
			return wrongUse("%w (see countersign keys create --help)", err)
		} else if err != nil {
			return err
		}
		if owner := identity.Handle(c.Owner); owner != "" && before.Owner != "" && owner != identity.Handle(before.Owner) {
			fmt.Fprintf(os.Stderr, "The owner of %s was %s and is now %s.\n", before.ID, before.Owner, c.Owner)
		}
		_, err = fmt.Println(key)
		return err
	})
}

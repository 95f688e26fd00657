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
	List   keysListCommand   `cmd:"" help:"List the keys and the credentials from logins."`
	Revoke keysRevokeCommand `cmd:"" help:"End a key or a credential at once."`
}

type keysCreateCommand struct {
	Agent     string        `required:"" placeholder:"NAME" help:"The agent that the key belongs to."`
	Owner     string        `placeholder:"EMAIL" help:"Who answers for the agent, and so may not decide its requests. Needed for the gate."`
	Scope     []string      `default:"gate" help:"Any of gate, ingest and read, or propose alone."`
	Label     string        `placeholder:"TEXT" help:"Where the key will be used."`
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
		key, err := s.Access.CreateKeyByCommand(ctx, access.NewKey{Agent: c.Agent, Scopes: c.Scope, Life: c.ExpiresIn, Label: strings.TrimSpace(c.Label)}, c.Owner)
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

type keysListCommand struct {
	Agent string `env:"-" placeholder:"NAME" help:"Only this agent's."`
	storageFlags
}

func (c *keysListCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error {
		if c.Agent != "" {
			if _, err := s.Access.Agent(ctx, c.Agent); err != nil {
				return err
			}
		}
		keys, err := s.Access.APIKeys(ctx, c.Agent)
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "AGENT", "SCOPES", "STATE", "LAST-USED", "EXPIRES", "HOLDER", "LABEL"}}
		for _, k := range keys {
			var holder string
			if k.Personal {
				holder = k.Creator
			}
			rows = append(rows, []string{k.ID, k.AgentID, strings.Join(k.Scopes, ","), k.Status, timeOrNever(k.UsedAt), timeOrNever(k.ExpiresAt), holder, k.Label})
		}
		return printTable(rows)
	})
}

func timeOrNever(at *time.Time) string {
	if at == nil {
		return "never"
	}
	return at.UTC().Format(time.RFC3339)
}

type keysRevokeCommand struct {
	ID string `arg:"" help:"The id that keys list shows."`
	storageFlags
}

func (c *keysRevokeCommand) Run(ctx context.Context) error {
	return c.withStore(ctx, func(s *store.Store) error {
		if err := s.Access.RevokeKey(ctx, identity.Command(), strings.TrimSpace(c.ID)); err != nil {
			return err
		}
		fmt.Println("Revoked. It no longer works on any server.")
		return nil
	})
}

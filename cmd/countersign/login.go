package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/countersign-desk/countersign/internal/agent"
	"github.com/countersign-desk/countersign/views"
)

type serverFlag struct {
	URL string `env:"COUNTERSIGN_URL" help:"Address of the Countersign server. By default the one that you last logged in to, or else http://127.0.0.1:8080."`
}

type loginCommand struct {
	serverFlag
	Agent    string `placeholder:"NAME" help:"The agent to act as. By default, you choose in the browser."`
	PrintKey bool   `env:"-" help:"Print the key of your present login, for a team's MCP proxy."`
}

func (c *loginCommand) Run(ctx context.Context) error {
	earlier, hadOne, err := agent.FindCredential(c.URL)
	if err != nil {
		return err
	}
	if c.PrintKey {
		return printKey(earlier, hadOne)
	}
	machine, _ := os.Hostname() // the page says so if there is none
	credential, err := agent.Login{URL: c.URL, Agent: c.Agent, Machine: machine, Prompt: func(page, code string) {
		fmt.Printf("Open %s\nand type the code %s\n", views.Visible(page), views.Visible(code))
	}}.Run(ctx)
	if err != nil {
		return err
	}
	if err := credential.Save(); err != nil {
		return errors.Join(err, credential.Revoke(ctx))
	}
	fmt.Printf("Logged in as %s for the agent %s, until %s.\n",
		views.Visible(credential.Person), views.Visible(credential.Agent), credential.ExpiresAt.Format("2 Jan 2006 15:04 MST"))
	if os.Getenv("COUNTERSIGN_API_KEY") != "" {
		fmt.Fprintln(os.Stderr, "COUNTERSIGN_API_KEY is set, and is used in place of this login. Unset it.")
	}
	if !hadOne {
		return nil
	}
	if err := earlier.Revoke(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "This machine's earlier credential was not revoked (%v). See %s/credentials\n", err, earlier.URL)
	}
	return nil
}

func printKey(kept agent.Credential, found bool) error {
	if !found || time.Now().After(kept.ExpiresAt) {
		return errors.New("you are not logged in: run `countersign login`")
	}
	fmt.Println(kept.Key)
	return nil
}

type logoutCommand struct{ serverFlag }

func (c *logoutCommand) Run(ctx context.Context) error {
	credential, found, err := agent.FindCredential(c.URL)
	switch {
	case err != nil:
		return err
	case !found:
		fmt.Println("You are not logged in.")
		return nil
	}
	revokeErr := credential.Revoke(ctx)
	if err := credential.Forget(); err != nil {
		return errors.Join(err, revokeErr)
	}
	if revokeErr != nil {
		return fmt.Errorf("the credential is gone from this machine, but still works: revoke it at %s/credentials (%w)", credential.URL, revokeErr)
	}
	fmt.Printf("Logged out of %s.\n", credential.URL)
	return nil
}

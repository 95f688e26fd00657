package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/policy/offline"
	"github.com/countersign-desk/countersign/views"
)

type policyCommand struct {
	Check    policyCheckCommand    `cmd:"" help:"Compile a policy file, run its tests and list its errors."`
	Simulate policySimulateCommand `cmd:"" help:"Count how a policy decides a file of calls. Needs no server."`
	Propose  policyProposeCommand  `cmd:"" help:"Ask the admins to publish a policy file. The key needs the scope propose."`
	Init     policyInitCommand     `cmd:"" help:"Write a commented starter policy."`
}

type policyCheckCommand struct {
	File string `arg:"" help:"The policy file."`
}

func (c policyCheckCommand) Run() error {
	source, compiled, err := readPolicy(c.File)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(source)) == 0 {
		fmt.Printf("%s is empty. Under it every tool call needs approval, and no source, channel or output is listed.\n", c.File)
		return nil
	}
	fmt.Printf("%s is valid: %s.\n", c.File, views.Plural(compiled.RuleCount(), "rule"))
	if tests := compiled.TestCount(); tests > 0 {
		fmt.Printf("%s passed.\n", views.Plural(tests, "test"))
	}
	if o := compiled.Observation(time.Now()); o != nil && o.Ended {
		fmt.Println("Warning: observe.until has passed, so the rules are enforced for every agent.")
	}
	return nil
}

type policySimulateCommand struct {
	File  string `arg:"" help:"The policy file."`
	Calls string `required:"" env:"-" placeholder:"CALLS" help:"A JSON Lines file of calls, or - for standard input."`
	JSON  bool   `env:"-" help:"Print the counts as JSON."`
}

func (c policySimulateCommand) Run() error {
	_, compiled, err := readPolicy(c.File)
	if err != nil {
		return err
	}
	calls := os.Stdin
	if c.Calls != "-" {
		if calls, err = os.Open(c.Calls); err != nil {
			return wrongUse("read the calls: %w", err)
		}
		defer calls.Close()
	}
	report, err := offline.Simulate(compiled, calls)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Calls, err)
	}
	if c.JSON {
		return json.MarshalWrite(os.Stdout, report, json.Deterministic(true), jsontext.WithIndent("  "))
	}
	_, err = fmt.Print(report)
	return err
}

// readPolicy returns a policy file that can be published, or an error that names the file and lists its faults.
func readPolicy(path string) ([]byte, *policy.Policy, error) {
	return readPolicyWith(path, func(source []byte) (*policy.Policy, error) { return policy.CheckFile(source, time.Now()) })
}

func readPolicyWith(path string, compile func([]byte) (*policy.Policy, error)) ([]byte, *policy.Policy, error) {
	file, err := os.Open(path) //nolint:gosec // the user names it
	if err != nil {
		return nil, nil, wrongUse("read the policy: %w", err)
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, policy.MaxSourceBytes+1))
	if err != nil {
		return nil, nil, wrongUse("read the policy: %w", err)
	}
	compiled, err := compile(source)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not a valid policy:\n%w", path, err)
	}
	return source, compiled, nil
}

type policyInitCommand struct {
	Kind string `arg:"" enum:"generic,claude-code,codex,gemini,mcp" help:"Which starter: generic, claude-code, codex, gemini, or mcp for the tools of an MCP server."`
	mcpServerFlags
	Out string `env:"-" placeholder:"FILE" help:"Write to this new file instead of standard output."`
}

func (c policyInitCommand) starter(ctx context.Context) ([]byte, error) {
	if c.Kind != "mcp" {
		if len(c.Command) > 0 {
			return nil, wrongUse("only the starter mcp takes a command")
		}
		return policy.Starter(c.Kind)
	}
	proxy, err := c.proxy()
	if err != nil {
		return nil, err
	}
	return proxy.Starter(ctx)
}

func (c policyInitCommand) Run(ctx context.Context) error {
	source, err := c.starter(ctx)
	if err != nil {
		return err
	}
	if c.Out == "" {
		_, err = os.Stdout.Write(source)
		return err
	}
	file, err := os.OpenFile(c.Out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // a policy holds no secret
	if err != nil {
		return fmt.Errorf("write the starter: %w", err)
	}
	_, err = file.Write(source)
	return errors.Join(err, file.Close())
}

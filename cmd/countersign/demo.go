package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/demo"
	"github.com/countersign-desk/countersign/internal/memory"
)

type demoCommand struct {
	Listen  string `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Loopback address to listen on. Default: ${default}."`
	DataDir string `placeholder:"DIR" help:"The demo's own folder. Default: /var/lib/countersign-demo for root, else ~/.local/share/countersign-demo."`
	Empty   bool   `xor:"agents" help:"Start without history or simulated agents, to try your own. Its default folder ends in -empty."`
	Calls   string `xor:"agents" placeholder:"FILE" help:"Send these recorded tool calls (JSON Lines) in place of the simulated agents."`
	Policy  string `placeholder:"FILE" help:"Use this policy in place of the sample."`
}

func (c *demoCommand) Run(ctx context.Context) (err error) {
	memory.Pace()
	config := demo.Config{Listen: c.Listen, DataDir: c.DataDir, Empty: c.Empty, Out: os.Stdout}
	if c.DataDir == "" {
		folder := "countersign-demo"
		if c.Empty {
			folder += "-empty"
		}
		if config.DataDir, err = app.DefaultDataDir(folder); err != nil {
			return err
		}
	}
	if config.Policy, err = readPolicyFlag(c.Policy); err != nil {
		return err
	}
	if config.Calls, err = readCallsFlag(c.Calls); err != nil {
		return err
	}
	switch err := demo.Run(ctx, config); {
	case errors.Is(err, demo.ErrNotLoopback):
		return wrongUse("%w", err)
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return nil
	default:
		return err
	}
}

func readCallsFlag(path string) ([]demo.RecordedCall, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--calls: %w", err)
	}
	defer file.Close()
	calls, err := demo.ReadCalls(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return calls, nil
}

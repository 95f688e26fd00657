package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/countersign-desk/countersign/internal/agent"
	_ "github.com/countersign-desk/countersign/internal/agent/quickstart" // for its init
)

type hookCommand struct {
	Host string `arg:"" enum:"claude-code,codex,gemini" help:"The agent that runs the hook: claude-code, codex or gemini."`
	clientFlags
	Wait        time.Duration `default:"5m" help:"How long to wait for a reviewer before denying with \"still waiting\". Keep it below the hook's timeout."`
	RequestedBy string        `help:"The person who uses the agent, and so cannot approve its requests. A login names them itself."`
	Proxied     []string      `placeholder:"SERVER" help:"An MCP server, by its name in the agent's settings, that is behind 'countersign mcp'. Its calls are left to that proxy. Repeatable."`
	Install     bool          `env:"-" xor:"settings" help:"Add this hook to the agent's settings."`
	Settings    string        `env:"-" placeholder:"FILE" help:"With --install: the settings file, in place of your own."`
	PrintConfig bool          `env:"-" xor:"settings" help:"Print the settings that --install would add."`
}

func (c *hookCommand) Validate() error {
	if c.Settings != "" && !c.Install {
		return errors.New("--settings goes with --install")
	}
	return checkWait(c.Wait)
}

func checkWait(wait time.Duration) error {
	if wait < 0 {
		return errors.New("--wait cannot be negative")
	}
	return nil
}

func (c *hookCommand) Run(ctx context.Context) error {
	if c.Install || c.PrintConfig {
		return c.configure()
	}
	hook := agent.Hook{Host: agent.Hosts[c.Host], Connect: c.client, Wait: c.Wait, RequestedBy: c.RequestedBy, Proxied: c.Proxied, State: hookState()}
	if err := hook.Run(untilSignal(ctx), os.Stdin, os.Stdout); err != nil {
		// With any other status the host would let the call through.
		return exitError{agent.HookDenied, fmt.Errorf("the hook failed, so any call that has not run yet is denied: %w", err)}
	}
	return nil
}

// hookState is empty for a user without a cache folder.
func hookState() agent.HookState {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return agent.HookState(filepath.Join(cache, "countersign", "hook"))
}

// untilSignal tells Ctrl-C from the SIGTERM of a host that has run out of time.
func untilSignal(ctx context.Context) context.Context {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		if <-signals == os.Interrupt {
			stop(agent.ErrInterrupted)
		}
		stop(nil)
	}()
	return ctx
}

func (c *hookCommand) configure() error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program: %w", err)
	}
	url, err := agent.ServerURL(c.URL, c.APIKey)
	if err != nil {
		return err
	}
	host := agent.Hosts[c.Host]
	installation := agent.Installation{Host: host, Program: program, Wait: c.Wait, Flags: []string{"--url", url}}
	if c.RequestedBy != "" {
		installation.Flags = append(installation.Flags, "--requested-by", c.RequestedBy)
	}
	for _, server := range c.Proxied {
		installation.Flags = append(installation.Flags, "--proxied", server)
	}
	if c.PrintConfig {
		settings, err := installation.Merge(nil)
		fmt.Print(string(settings))
		return err
	}
	path := c.Settings
	if path == "" {
		if path, err = host.SettingsFile(); err != nil {
			return err
		}
	}
	if err := installation.Install(path); err != nil {
		return err
	}
	fmt.Printf("The hook is in %s, and asks %s. %s\n", path, url, host.AfterInstall)
	if _, err := agent.Connect(url, ""); err != nil {
		fmt.Printf("Run `countersign login`, or start %s with COUNTERSIGN_API_KEY set. Without either, it denies every call.\n", host.Title)
	}
	return nil
}

// Command countersign is the server, its administration and its clients.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

// commands has a field for each command. Its Run method may take a context.Context,
// which ends on the first interrupt.
type commands struct {
	Demo    demoCommand    `cmd:"" help:"Try everything, with nothing to set up."`
	Serve   serveCommand   `cmd:"" help:"Run the service."`
	Keys    keysCommand    `cmd:"" help:"Manage API keys."`
	Admins  adminsCommand  `cmd:"" help:"List the admins, remove one, or lift the two-admin rule."`
	Backup  backupCommand  `cmd:"" help:"Save the database and the keys in one file."`
	Restore restoreCommand `cmd:"" help:"Bring a backup back, and check its ledger."`
	Migrate migrateCommand `cmd:"" help:"Migrate the database as its owner, for servers that run as another role."`
	Ledger  ledgerCommand  `cmd:"" help:"Check the ledger, rotate its keys, or acknowledge a rollback."`
	Policy  policyCommand  `cmd:"" help:"Check a policy file, propose it, or write a starter."`
	Import  importCommand  `cmd:"" help:"Send a file of records, lineage or approval events to a server."`
	Export  exportCommand  `cmd:"" help:"Save records, requests or an evidence bundle from a server."`
	Verify  verifyCommand  `cmd:"" help:"Check an approval event or an evidence bundle, offline."`
	Login   loginCommand   `cmd:"" help:"Get a credential of your own, for the hooks and the MCP proxy."`
	Logout  logoutCommand  `cmd:"" help:"End that credential."`
	Hook    hookCommand    `cmd:"" help:"Put Claude Code, Codex or Gemini CLI behind the gate."`
	MCP     mcpCommand     `cmd:"" name:"mcp" help:"Put an MCP server behind the gate."`

	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

const (
	exitFailed   = 1
	exitWrongUse = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second interrupt kills
	os.Exit(run(ctx, os.Args[1:]))
}

func run(ctx context.Context, args []string) int {
	parser := kong.Must(&commands{},
		kong.Name("countersign"),
		kong.Description("A second person decides an AI agent's risky actions, and a ledger proves it."),
		kong.DefaultEnvars("COUNTERSIGN"),
		kong.Vars{"version": version()},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)
	command, err := parser.Parse(args)
	if err != nil {
		// A coding agent reads exit status 2 as a denial, so a hook with a mistyped flag fails closed.
		return report(wrongUse("%w (see countersign --help)", err))
	}
	return report(command.Run())
}

// exitError ends the program with a status of its own. Without a cause it prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }
func (e exitError) Unwrap() error { return e.cause }

// wrongUse is an error in the command line rather than in the work.
func wrongUse(format string, args ...any) error {
	return exitError{exitWrongUse, fmt.Errorf(format, args...)}
}

func report(err error) int {
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{exitFailed, err}
	}
	if exit.cause != nil {
		fmt.Fprintln(os.Stderr, "countersign:", exit.cause)
	}
	return exit.status
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

// Package demo runs the whole service with nothing set up: a database, an
// identity provider, four weeks of made-up history and agents that keep asking.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/localpg"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/web"
)

//go:embed policy.yaml
var samplePolicy []byte

// owner is the account that owns every agent of the demo.
const owner = "maker@example.com"

// Config says how to run the demo.
type Config struct {
	Listen  string
	DataDir string
	Policy  []byte         // in place of the sample policy
	Calls   []RecordedCall // in place of the simulated agents
	Empty   bool           // no history and no agents
	Out     io.Writer
}

// ErrNotLoopback refuses to expose a server on which anyone can sign in as an admin.
var ErrNotLoopback = errors.New("the demo lets anyone sign in as anyone, so --listen must be a loopback address such as 127.0.0.1:8080")

// Run serves the demo until ctx ends.
func Run(ctx context.Context, config Config) (err error) {
	if host, _, err := net.SplitHostPort(config.Listen); err != nil || !web.IsLoopback(host) {
		return ErrNotLoopback
	}
	folder, err := claimFolder(config.DataDir)
	if err != nil {
		return err
	}
	defer folder.Close()
	provider, err := folder.startProvider()
	if err != nil {
		return err
	}
	defer provider.Close()
	database, err := localpg.Start(ctx, config.DataDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Stop()) }()

	settings := app.Config{
		Storage: app.Storage{DataDir: config.DataDir, DatabaseURL: database.URL},
		Listen:  config.Listen, Policy: samplePolicy, Demo: true,
	}
	provider.Register(&settings)
	if !config.Empty {
		if err := ensureHistory(ctx, settings, config.Out); err != nil {
			return fmt.Errorf("write the sample history: %w", err)
		}
	}
	if config.Policy != nil {
		settings.Policy = config.Policy
	}
	server, err := app.Start(ctx, settings)
	if err != nil {
		return err
	}
	return serve(ctx, server, config)
}

// serve announces the demo once requests are waiting, and stops the agents before the server.
func serve(ctx context.Context, server *app.App, config Config) (err error) {
	agents := newCrew(ctx, server)
	defer func() {
		agents.stop()
		err = errors.Join(err, server.Close())
	}()
	switch {
	case config.Empty:
	case config.Calls == nil:
		err = agents.simulate()
	default:
		fmt.Fprintf(config.Out, "Sending %d recorded calls…\n", len(config.Calls))
		err = agents.replay(config.Calls)
	}
	if err != nil {
		return err
	}
	scopes := []string{identity.ScopeGate, identity.ScopeIngest, identity.ScopeRead}
	key, err := newKey(ctx, server, access.NewKey{Agent: "my-agent", Scopes: scopes})
	if err != nil {
		return err
	}
	fmt.Fprintf(config.Out, welcome, server.PublicURL, idp.Accounts[0].Name, key, config.DataDir)
	server.Wait(ctx)
	return nil
}

const welcome = `
The Countersign demo is running. Open %[1]s and sign in as %[2]s.

To ask as an agent of your own:

  export COUNTERSIGN_URL=%[1]s
  export COUNTERSIGN_API_KEY=%[3]s
  curl $COUNTERSIGN_URL/v1/gate -H "Authorization: Bearer $COUNTERSIGN_API_KEY" \
    -d '{"session_id": "s-1", "input": {"tool_name": "issue_refund", "arguments": {"amount": 120}}}'

Ctrl-C stops it. Its data is in %[4]s; delete that to start afresh.
`

// newKey lets an agent take shared keys again, if it was opened to a group on an earlier run. The demo could not start otherwise.
func newKey(ctx context.Context, server *app.App, key access.NewKey) (string, error) {
	if err := server.Store.Access.AllowPlainKeysByCommand(ctx, key.Agent); err != nil {
		return "", err
	}
	return server.Store.Access.CreateKeyByCommand(ctx, key, owner)
}

// connect gives one of the demo's own agents a key in place of those from earlier runs.
func connect(ctx context.Context, server *app.App, agent string) (*client.Client, error) {
	earlier, err := server.Store.Access.APIKeys(ctx, agent)
	if err != nil {
		return nil, err
	}
	for _, key := range earlier {
		if key.Status == "active" && key.Creator == "" {
			if err := server.Store.Access.RevokeKey(ctx, identity.Command(), key.ID); err != nil {
				return nil, err
			}
		}
	}
	key, err := newKey(ctx, server, access.NewKey{Agent: agent})
	if err != nil {
		return nil, err
	}
	return client.New(server.PublicURL, key)
}

func connectShop(ctx context.Context, server *app.App) (agents map[string]*client.Client, err error) {
	agents = map[string]*client.Client{}
	for _, name := range []string{supportAgent, accountsAgent} {
		if agents[name], err = connect(ctx, server, name); err != nil {
			return nil, err
		}
	}
	return agents, nil
}

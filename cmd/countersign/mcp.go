package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/agent"
)

// mcpServerFlags say how to reach an MCP server.
type mcpServerFlags struct {
	Upstream string   `placeholder:"URL" help:"The Streamable HTTP endpoint of the MCP server, in place of a command."`
	Header   []string `sep:"none" placeholder:"'NAME: VALUE'" help:"A header to send to --upstream. Repeatable."`
	Server   string   `placeholder:"NAME" help:"The MCP server's name in policy and records. By default, the name it gives itself."`
	Command  []string `arg:"" optional:"" help:"After --, the command that starts the MCP server."`
}

func (f mcpServerFlags) proxy() (*agent.Proxy, error) {
	if (f.Upstream == "") == (len(f.Command) == 0) {
		return nil, wrongUse("give either --upstream URL or -- COMMAND")
	}
	if u, err := url.Parse(f.Upstream); f.Upstream != "" && (err != nil || (u.Scheme != "http" && u.Scheme != "https")) {
		return nil, wrongUse("--upstream must be an http or https URL")
	}
	proxy := &agent.Proxy{Server: f.Server, Command: f.Command, URL: f.Upstream, Header: http.Header{}}
	for _, header := range f.Header {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, wrongUse("--header takes 'NAME: VALUE'")
		}
		proxy.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return proxy, nil
}

type mcpCommand struct {
	clientFlags
	mcpServerFlags
	Listen      string        `env:"COUNTERSIGN_MCP_LISTEN" placeholder:"HOST:PORT" help:"Serve Streamable HTTP on this address, in place of standard input and output. Without --team, only on loopback."`
	Team        bool          `env:"COUNTERSIGN_MCP_TEAM" help:"Serve many people, each with their own credential for --agent."`
	Agent       string        `env:"COUNTERSIGN_MCP_AGENT" placeholder:"NAME" help:"With --team: the agent whose credentials are taken."`
	TLSCert     string        `name:"tls-cert" env:"COUNTERSIGN_MCP_TLS_CERT" and:"tls" placeholder:"FILE" help:"The certificate for --listen, in PEM form."`
	TLSKey      string        `name:"tls-key" env:"COUNTERSIGN_MCP_TLS_KEY" and:"tls" placeholder:"FILE" help:"Its private key."`
	Session     string        `placeholder:"ID" help:"The session id. By default, a new one at each start. With --team, what each caller's own begins with."`
	RequestedBy string        `help:"The person who uses the agent, and so cannot approve its requests. A login names them itself."`
	Wait        time.Duration `default:"45s" help:"How long to hold a call before answering \"still waiting\". Keep it below the MCP client's timeout."`
}

func (c *mcpCommand) Validate() error {
	switch {
	case c.Team != (c.Agent != ""):
		return errors.New("--team and --agent NAME go together")
	case c.Listen == "" && (c.Team || c.TLSCert != ""):
		return errors.New("--team and --tls-cert need --listen")
	case c.Team && c.RequestedBy != "":
		return errors.New("with --team each caller's credential names them, so leave out --requested-by")
	}
	return checkWait(c.Wait)
}

func (c *mcpCommand) Run(ctx context.Context) error {
	proxy, err := c.proxy()
	if err != nil {
		return err
	}
	if err := c.connect(proxy); err != nil {
		return wrongUse("%w", err)
	}
	if c.Listen != "" {
		return c.listen(ctx, proxy)
	}
	if c.Session == "" {
		proxy.Handovers = hookState()
	}
	// A client that hangs up must not kill us before the results of its calls are recorded.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return proxy.ServeStdio(ctx, os.Stdin, os.Stdout)
}

func (c *mcpCommand) connect(proxy *agent.Proxy) error {
	connect := c.client
	if c.Team {
		connect = func() (*client.Client, error) {
			return client.New(cmp.Or(c.URL, client.DefaultURL), "each caller's own")
		}
	}
	gate, err := connect()
	if err != nil {
		return err
	}
	gate.MaxWait, gate.Patience = c.Wait, agent.Patience
	if c.Team {
		proxy.Team, proxy.SessionID = &agent.Team{Agent: c.Agent, Gate: gate}, cmp.Or(c.Session, "mcp")
	} else {
		proxy.Gate, proxy.SessionID, proxy.RequestedBy = gate, cmp.Or(c.Session, "mcp-"+strings.ToLower(rand.Text())), c.RequestedBy
	}
	return nil
}

func (c *mcpCommand) listen(ctx context.Context, proxy *agent.Proxy) error {
	var certificate *tls.Certificate
	scheme := "http"
	if c.TLSCert != "" {
		loaded, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return wrongUse("read --tls-cert and --tls-key: %w", err)
		}
		certificate, scheme = &loaded, "https"
	}
	listener, err := proxy.Listen(c.Listen, certificate)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "The MCP proxy is listening on %s://%s/mcp\n", scheme, listener.Addr())
	return proxy.ServeStreamable(ctx, listener)
}

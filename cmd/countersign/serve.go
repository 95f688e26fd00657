package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/demo"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/memory"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/witness"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/web"
)

type serveCommand struct {
	Listen    string `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Address to listen on. Default: ${default}."`
	PublicURL string `placeholder:"URL" help:"Address at which people reach the server. Default: the one it listens on."`
	storageFlags

	OIDCIssuer       string   `name:"oidc-issuer" placeholder:"URL" help:"Issuer of the OpenID provider, exactly as it spells it."`
	OIDCClientID     string   `name:"oidc-client-id" placeholder:"ID" help:"Our client id at the provider."`
	OIDCClientSecret string   `name:"oidc-client-secret" placeholder:"SECRET" help:"Our client secret. Prefer the variable: other users can read a command line."`
	OIDCScopes       []string `name:"oidc-scopes" default:"openid,profile,email" help:"Scopes to ask for, separated by commas or spaces."`
	OIDCGroupsClaim  string   `name:"oidc-groups-claim" default:"groups" help:"Claim that lists a person's groups; may be a dotted path."`

	Grant        []string `sep:"none" placeholder:"ROLE=KIND:VALUE" help:"Grant a role by group:NAME, email:ADDRESS or subject:ID. Repeat it, or separate grants by commas."`
	Policy       string   `placeholder:"FILE" help:"Publish this policy when it differs from the file last given."`
	Destinations string   `placeholder:"FILE" help:"Stream the ledger to the destinations in this YAML list of name, kind, url and secret_env."`
	Witness      []string `placeholder:"'URL KEY'" help:"Have checkpoints cosigned by this C2SP witness. Repeat it, or separate witnesses by commas."`

	ReadDatabaseURL   string `placeholder:"URL" help:"A read replica, for searches, dashboards and exports."`
	ListenDatabaseURL string `placeholder:"URL" help:"A direct connection, when --database-url goes through PgBouncer. It lets other replicas' decisions wake agents sooner."`
	MetricsListen     string `placeholder:"HOST:PORT" help:"Serve Prometheus metrics here, at /metrics, without a login. Default: nowhere."`
	LogFormat         string `enum:"text,json" default:"text" help:"Form of the log lines on stderr: ${enum}."`

	SessionIdle    time.Duration  `default:"1h" help:"End a browser session after this long without activity."`
	SessionMaxAge  time.Duration  `default:"12h" help:"End a browser session at this age."`
	CredentialLife time.Duration  `default:"168h" help:"How long a credential from countersign login lasts."`
	TrustedProxy   []netip.Prefix `placeholder:"CIDR" help:"Networks of proxies whose X-Forwarded-For names the caller, for rate limits."`
	ShutdownGrace  time.Duration  `default:"15s" help:"How long requests under way may take to finish at shutdown."`
}

func (c *serveCommand) Run(ctx context.Context) error {
	config, err := c.config()
	if err != nil {
		return err
	}
	config.ReplicaURL, config.ListenURL, config.MetricsListen = c.ReadDatabaseURL, c.ListenDatabaseURL, c.MetricsListen
	if c.LogFormat == "json" {
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	} else {
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	}
	memory.Pace()
	server, err := app.Start(ctx, config)
	if err != nil {
		return err
	}
	slog.Info("listening", "address", server.Address, "url", server.PublicURL, "data", config.DataDir)
	go warnOfSetUp(ctx, server)
	server.Wait(ctx)
	return server.Close()
}

func (c *serveCommand) config() (config app.Config, err error) {
	if c.OIDCIssuer == "" || c.OIDCClientID == "" {
		return config, wrongUse("people sign in through OpenID Connect: set --oidc-issuer, --oidc-client-id and --oidc-client-secret\n" +
			"(or COUNTERSIGN_OIDC_ISSUER, COUNTERSIGN_OIDC_CLIENT_ID and COUNTERSIGN_OIDC_CLIENT_SECRET), and register the\n" +
			"redirect URI PUBLIC-URL/auth/callback with the provider. To look around without one, run: countersign demo")
	}
	// Over plain HTTP, anyone on the way could hand us the keys that vouch for people.
	if u, err := url.Parse(c.OIDCIssuer); err != nil || u.Scheme != "https" && (u.Scheme != "http" || !web.IsLoopback(u.Hostname())) {
		return config, wrongUse("--oidc-issuer must be an https URL, or an http one on this machine; it is %q", c.OIDCIssuer)
	}
	if min(c.SessionIdle, c.SessionMaxAge, c.CredentialLife) < time.Minute {
		return config, wrongUse("--session-idle, --session-max-age and --credential-life must be at least 1m")
	}
	config = app.Config{
		Listen: c.Listen, PublicURL: c.PublicURL, TrustedProxies: c.TrustedProxy, Grace: c.ShutdownGrace, CredentialLife: c.CredentialLife,
		SessionLife: access.SessionLife{Idle: c.SessionIdle, Max: c.SessionMaxAge},
		OIDC: web.OIDCConfig{
			Issuer: c.OIDCIssuer, ClientID: c.OIDCClientID, ClientSecret: c.OIDCClientSecret,
			Scopes: strings.Fields(strings.Join(c.OIDCScopes, " ")), GroupsClaim: c.OIDCGroupsClaim,
		},
	}
	if config.Grants, err = identity.ParseGrants(c.Grant...); err != nil {
		return config, wrongUse("--grant: %w", err)
	}
	if config.Witnesses, err = witness.ParseAll(c.Witness...); err != nil {
		return config, wrongUse("--witness: %w", err)
	}
	if c.Destinations != "" {
		if config.Destinations, err = sink.ReadFile(c.Destinations, os.Getenv); err != nil {
			return config, fmt.Errorf("--destinations: %w", err)
		}
	}
	if config.Policy, err = readPolicyFlag(c.Policy); err != nil {
		return config, err
	}
	if config.Storage, err = c.storage(); err == nil && demo.Owns(config.DataDir) {
		err = wrongUse("%s is a demo's folder, with made-up history and keys that anyone could have read; pass another --data-dir", config.DataDir)
	}
	return config, err
}

// readPolicyFlag is nil when the flag was not given.
func readPolicyFlag(path string) (source []byte, err error) {
	if path != "" {
		source, _, err = readPolicyWith(path, policy.Compile) // the store checks the rest, if the file is new to it
	}
	return source, err
}

// warnOfSetUp names what would otherwise come to light only when someone tries to sign in.
func warnOfSetUp(ctx context.Context, server *app.App) {
	if u, err := url.Parse(server.PublicURL); err == nil && u.Scheme == "http" && !web.IsLoopback(u.Hostname()) {
		slog.Warn("--public-url is not https, so sessions and API keys cross the network in the clear")
	}
	if grants, err := server.Store.Access.Grants(ctx); err == nil && len(grants) == 0 {
		slog.Warn("nobody has a role yet; start with --grant admin=email:ADDRESS")
	}
	if panel, err := server.Store.Witnesses.Panel(ctx); err == nil && len(panel.Witnesses) > 0 {
		slog.Info("each witness must have this ledger registered", "origin", panel.Origin, "key", panel.Key)
	}
	if err := server.Web.CheckProvider(ctx); err != nil && ctx.Err() == nil {
		slog.Warn("nobody can sign in until the identity provider answers", "error", err)
	}
}

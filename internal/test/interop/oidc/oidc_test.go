//go:build interop

// Package oidc signs in through oidc-provider, a certified OpenID provider that we did not write.
package oidc

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/web"
)

func start(t *testing.T) (s *testkit.Server, issuer string) {
	address := testkit.FreeAddress(t)
	issuer = "http://" + address
	grants, err := identity.ParseGrants("reviewer=group:desk", "reviewer=email:officer@example.com")
	testkit.Check(t, err)
	s = testkit.Start(t, testkit.NoJobs, func(c *app.Config) {
		c.Grants = grants
		c.OIDC = web.OIDCConfig{
			Issuer: issuer, ClientID: "countersign", ClientSecret: "interop",
			Scopes: []string{"profile", "email"}, GroupsClaim: "realm_access.roles",
		}
	})
	serveProvider(t, issuer, address, s.URL)
	return s, issuer
}

func serveProvider(t *testing.T, issuer, address, serverURL string, env ...string) {
	script := peers.Script(t, peers.NPM(t, "oidc-provider@9.16.1"), "testdata/provider.mjs")
	_, port, _ := strings.Cut(address, ":")
	cmd := exec.Command("node", script, issuer, port, serverURL)
	cmd.Env = append(os.Environ(), env...)
	peers.Serve(t, cmd, address)
}

// authorize fills in the provider's login and consent forms, and returns the callback address.
// tamper may change the authorization request on its way to the provider.
func authorize(t *testing.T, c *testkit.Caller, login, account string, tamper func(url.Values)) *url.URL {
	t.Helper()
	at, err := url.Parse(c.Get(login).Want(http.StatusFound).Location())
	testkit.Check(t, err)
	if tamper != nil {
		at = edited(at, tamper)
	}
	for at.Path != "/auth/callback" {
		answer := c.Get(at.String())
		if answer.Status == http.StatusOK && strings.Contains(string(answer.Body), `name="login"`) {
			answer = c.Submit(at.String(), "prompt", "login", "login", account, "password", "any")
		} else if answer.Status == http.StatusOK {
			answer = c.Submit(at.String(), "prompt", "consent")
		}
		at, err = at.Parse(answer.Want(http.StatusSeeOther).Location())
		testkit.Check(t, err)
	}
	return at
}

func edited(address *url.URL, edit func(url.Values)) *url.URL {
	changed, query := *address, address.Query()
	edit(query)
	changed.RawQuery = query.Encode()
	return &changed
}

func set(name, value string) func(url.Values) {
	return func(query url.Values) { query.Set(name, value) }
}

func TestOIDCProvider(t *testing.T) {
	s, issuer := start(t)
	signIn := func(t *testing.T, account string) *testkit.Caller {
		c := s.Stranger().For(t)
		c.Get(authorize(t, c, "/auth/login", account, nil).String()).Want(http.StatusSeeOther)
		return c
	}

	t.Run("a group under a dotted path, or a verified address, lets someone in", func(t *testing.T) {
		signIn(t, "grouped").Get("/requests").Want(http.StatusOK)
		signIn(t, "verified").Get("/requests").Want(http.StatusOK).WantWords("officer@example.com")
	})
	t.Run("an unverified address does not", func(t *testing.T) {
		signIn(t, "unverified").Get("/requests").Want(http.StatusForbidden).WantWords("not verified", "reviewer=subject:unverified")
	})
	t.Run("a cross-site post is refused", func(t *testing.T) {
		c := signIn(t, "grouped")
		c.Post("/auth/logout", nil, "Origin", issuer).Want(http.StatusForbidden).WantWords("another site")
		c.Get("/requests").Want(http.StatusOK)
	})
	t.Run("a fresh login asks again and gives auth_time", func(t *testing.T) {
		c := signIn(t, "grouped")
		c.Get(authorize(t, c, "/auth/login?fresh=1", "grouped", nil).String()).Want(http.StatusSeeOther)
		var fresh int
		testkit.Check(t, s.SQL().QueryRow(t.Context(), "SELECT count(auth_time) FROM browser_sessions").Scan(&fresh))
		if fresh != 1 {
			t.Errorf("%d sessions have an auth_time, want only the fresh one", fresh)
		}
	})

	for name, wrong := range map[string]struct {
		request, callback func(url.Values)
		account, says     string
	}{
		"nonce":                  {request: set("nonce", "another"), says: "nonce"},
		"state":                  {request: set("state", "another"), says: "state"},
		"PKCE challenge":         {request: set("code_challenge", strings.Repeat("A", 43)), says: "did not confirm"},
		"audience":               {account: "wrong-audience", says: "expected audience"},
		"issuer in the token":    {account: "wrong-issuer", says: "different provider"},
		"issuer in the callback": {callback: set("iss", "https://issuer.example"), says: "another issuer"},
	} {
		t.Run("a wrong "+name+" is refused", func(t *testing.T) {
			c := s.Stranger().For(t)
			callback := authorize(t, c, "/auth/login", cmp.Or(wrong.account, "grouped"), wrong.request)
			if wrong.callback != nil {
				callback = edited(callback, wrong.callback)
			}
			c.Get(callback.String()).Want(http.StatusUnauthorized).WantWords(wrong.says)
			c.Get("/requests").Want(http.StatusSeeOther)
		})
	}
}

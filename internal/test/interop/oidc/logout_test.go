//go:build interop

package oidc

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/web"
)

// behindTLS serves address over TLS, under a certificate that every such proxy shares.
func behindTLS(t *testing.T, address string) *httptest.Server {
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: address})
		r.SetXForwarded()
	}})
	t.Cleanup(proxy.Close)
	return proxy
}

var xsrfField = regexp.MustCompile(`name="xsrf" value="([^"]+)"`)

func TestSignInLoginAndBackChannelLogoutBehindATLSProxy(t *testing.T) {
	providerAddress := testkit.FreeAddress(t)
	provider := behindTLS(t, providerAddress)
	authority := filepath.Join(t.TempDir(), "authority.pem")
	testkit.Check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o600))
	grants, err := identity.ParseGrants("admin=subject:verified")
	testkit.Check(t, err)
	s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) {
		c.Grants, c.OIDC = grants, web.OIDCConfig{Issuer: provider.URL, ClientID: "countersign", ClientSecret: "interop"}
	})
	front := behindTLS(t, s.Config.Listen)
	testkit.Binary(t) // built before the authorities are replaced
	serveProvider(t, provider.URL, providerAddress, front.URL, "NODE_EXTRA_CA_CERTS="+authority)
	t.Setenv("SSL_CERT_FILE", authority)
	s.Spawn("--public-url", front.URL, "--trusted-proxy", "127.0.0.1/32", "--oidc-groups-claim", "realm_access.roles")

	signIn := func(account string) *testkit.Caller {
		c := testkit.NewCaller(t, front.URL)
		c.HTTP.Transport = front.Client().Transport
		back := c.Get(authorize(t, c, "/auth/login", account, nil).String()).Want(http.StatusSeeOther)
		if cookies := strings.Join(back.Header.Values("Set-Cookie"), "\n"); !regexp.MustCompile(`__Host-countersign_session=.*Secure`).MatchString(cookies) {
			t.Errorf("the cookies are %s", cookies)
		}
		return c
	}
	admin := signIn("verified")
	admin.Submit("/admin/agents", "name", "coder", "owner", "owner@example.com").Want(http.StatusSeeOther)
	admin.Submit("/admin/agents/coder/groups", "group", "desk").Want(http.StatusSeeOther)
	office, home := signIn("grouped"), signIn("grouped")
	officeAgent, homeAgent := office.Login("coder"), home.Login("coder")
	if got := officeAgent.Get("/v1/whoami").Text("person", "requested_by"); got != "grouped" {
		t.Errorf("with an address that is not verified, the requester is %q", got)
	}

	xsrf := xsrfField.FindSubmatch(office.Get(provider.URL + "/session/end").Want(http.StatusOK).Body)
	office.Submit(provider.URL+"/session/end/confirm", "xsrf", string(xsrf[1]), "logout", "yes").Want(http.StatusSeeOther)
	office.Get("/credentials").Want(http.StatusSeeOther)
	officeAgent.Get("/v1/whoami").WantProblem(http.StatusUnauthorized, "invalid_key")
	home.Get("/credentials").Want(http.StatusOK)
	homeAgent.Get("/v1/whoami").Want(http.StatusOK)
}

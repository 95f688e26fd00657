package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func signedIn(c *testkit.Caller) bool {
	return !strings.HasPrefix(c.Get("/").Location(), "/auth/login")
}

func TestSignInRefusesABadToken(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	for cause, claims := range map[string]map[string]any{
		"nonce":              {"nonce": "another"},
		"another sign-in":    {"nonce": nil},
		"audience":           {"aud": "another-client"},
		"azp":                {"aud": []string{idp.ClientID, "other"}, "azp": "other"},
		"different provider": {"iss": "https://issuer.example"},
		"expired":            {"exp": time.Now().Add(-time.Minute).Unix()},
		"at_hash":            {"at_hash": "AAAAAAAAAAAAAAAAAAAAAA"},
		"subject":            {"sub": ""},
	} {
		s.Provider.Put(idp.Account{Subject: "odd", Groups: []string{"reviewer"}, Claims: claims})
		c := s.Stranger()
		if answer := c.Get(c.Authorize("odd")).WantWords(cause); answer.Status < 400 || signedIn(c) {
			t.Errorf("%v: status %d, signed in: %v", claims, answer.Status, signedIn(c))
		}
	}
}

func TestSignInBelongsToOneBrowserAndWorksOnce(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	c, other := s.Stranger(), s.Stranger()
	first, second := c.Authorize("reviewer"), c.Authorize("reviewer") // two tabs
	other.Get(first).Want(http.StatusUnauthorized).WantWords("state")
	c.Get(strings.Replace(first, "state=", "state=X", 1)).Want(http.StatusUnauthorized)
	c.Get("/auth/callback").Want(http.StatusUnauthorized)
	if signedIn(c) || signedIn(other) {
		t.Fatal("a wrong state signed someone in")
	}
	c.Get(first).Want(http.StatusSeeOther)
	c.Get(first).Want(http.StatusUnauthorized)
	c.Get(second).Want(http.StatusSeeOther)
	if !signedIn(c) {
		t.Error("not signed in")
	}
}

func TestSignInReturnsOnlyToOurOwnPages(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	for next, want := range map[string]string{
		"/requests/req_1?view=all": "/requests/req_1?view=all",
		"//other.example":          "/", "/\\other.example": "/", "/\t/other.example": "/", "https://other.example/": "/", "": "/",
	} {
		c := s.Stranger()
		provider := c.Get("/auth/login?fresh=1&login_hint=reviewer&next=" + url.QueryEscape(next)).Location()
		if !strings.Contains(provider, "prompt=login") || !strings.Contains(provider, "max_age=") {
			t.Errorf("a fresh login is not asked for in %s", provider)
		}
		if got := c.Get(c.Get(provider).Location()).Want(http.StatusSeeOther).Location(); got != want {
			t.Errorf("next=%q leads to %q, want %q", next, got, want)
		}
	}
}

func TestBrowserSessionsEnd(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	busy, polling, leaving := s.SignIn("reviewer"), s.SignIn("reviewer"), s.SignIn("reviewer")

	address, _ := url.Parse(s.URL)
	copied := s.Stranger()
	copied.HTTP.Jar.SetCookies(address, leaving.HTTP.Jar.Cookies(address))
	leaving.Post("/auth/logout", nil, "Sec-Fetch-Site", "cross-site").Want(http.StatusForbidden)
	leaving.Post("/auth/logout", nil, "Origin", "https://other.example").Want(http.StatusForbidden)
	if !signedIn(copied) {
		t.Fatal("a cross-site post signed someone out")
	}
	leaving.Submit("/auth/logout").Follow().WantWords("You are signed out")
	if signedIn(copied) {
		t.Error("the cookie outlives signing out")
	}

	for age := 50 * time.Minute; age < 13*time.Hour; age += 50 * time.Minute {
		s.Advance(50 * time.Minute)
		if got, want := signedIn(busy), age < 12*time.Hour; got != want {
			t.Fatalf("an active session after %v: signed in is %v", age, got)
		}
		poll := polling.Get("/", "Sec-Fetch-Site", "same-origin", "Sec-Fetch-Mode", "cors")
		if got, want := poll.Status != http.StatusUnauthorized, age < time.Hour; got != want {
			t.Fatalf("a session that only polls, after %v: signed in is %v", age, got)
		}
	}
}

func TestAChangeOfProviderEndsSessions(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	admin := s.SignIn("admin")
	s.Restart(func(c *app.Config) { c.OIDC.Issuer += "/another" })
	if signedIn(admin) {
		t.Error("a session from the old provider still counts")
	}
	admin.Get("/auth/login").Want(http.StatusServiceUnavailable).WantWords("--oidc-issuer")
}

func TestSomeoneWithoutARoleLearnsWhy(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) {
		c.Grants = append(c.Grants, identity.Grant{Role: "reviewer", Kind: "email", Value: "newcomer@example.com"})
	})
	s.Provider.Put(idp.Account{Subject: "newcomer", Groups: []string{"Sales' <b>team"}, Claims: map[string]any{"email_verified": false}})
	s.SignIn("newcomer").Get("/").Want(http.StatusForbidden).WantWords(
		"not verified", `--grant 'reviewer=group:Sales'\'' <b>team'`, "--grant reviewer=subject:newcomer", "preferred_username")

	s.Provider.Put(idp.Account{Subject: "crowded", Claims: map[string]any{"groups": nil, "_claim_names": map[string]string{"groups": "src1"},
		"_claim_sources": map[string]any{"src1": map[string]string{"endpoint": s.Provider.Issuer + "/groups"}}}})
	s.SignIn("crowded").Get("/").Want(http.StatusForbidden).WantWords("overage", "--grant reviewer=email:crowded@example.com")

	s.Provider.Put(idp.Account{Subject: "newcomer", Claims: map[string]any{"email": "NewComer@example.com", "email_verified": "true"}})
	if got := s.SignIn("newcomer").Get("/").Location(); got != "/requests" {
		t.Errorf("a verified address leads to %q, want the desk", got)
	}
}

func TestDemoSignInInABrowser(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs, func(c *app.Config) { c.Demo = true })
	s.Provider.Put(idp.Account{Subject: "newcomer", Name: "Newcomer", Groups: []string{"sales"}})
	tab := s.Browser("")
	tab.Open("/")
	tab.Screenshots("demo-accounts")
	tab.Follow(testkit.Labelled("Newcomer"))
	tab.WaitText("You have no role yet")
	tab.WaitText("Demo")
	tab.Screenshots("no-role")
	tab.Follow(testkit.Labelled("Sign out"))
	tab.WaitText("You are signed out")
}

func TestSigningInAgainWorksWhereMaxAgeIsTheTokensLife(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	c := s.Stranger()
	provider := c.Get("/auth/login?fresh=1&login_hint=entra").Location()
	asked, err := url.Parse(provider)
	testkit.Check(t, err)
	life, err := time.ParseDuration(asked.Query().Get("max_age") + "s")
	testkit.Check(t, err)
	s.Provider.Put(idp.Account{Subject: "entra", Groups: []string{"/reviewer"}, Claims: map[string]any{"exp": time.Now().Add(life).Unix()}})
	c.Get(c.Get(provider).Location()).Want(http.StatusSeeOther)
	c.Get("/").Want(http.StatusSeeOther)
}

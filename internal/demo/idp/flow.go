package idp

import (
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/views"
)

// authorization is what a code stands for.
type authorization struct {
	account Account
	request url.Values
}

// authorize signs in the account that login_hint names, and without one lists the accounts.
func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	request := r.URL.Query()
	back, err := url.Parse(request.Get("redirect_uri"))
	if err != nil || back.Hostname() != "localhost" && !net.ParseIP(back.Hostname()).IsLoopback() ||
		request.Get("client_id") != ClientID || request.Get("code_challenge_method") != "S256" {
		http.Error(w, "This provider needs its own client id, PKCE and a loopback redirect_uri.", http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	accounts := p.accounts
	chosen := slices.IndexFunc(accounts, func(a Account) bool { return a.Subject == request.Get("login_hint") })
	code := rand.Text()
	if chosen >= 0 {
		p.codes[code] = authorization{accounts[chosen], request}
	}
	p.mu.Unlock()
	if chosen < 0 {
		listAccounts(w, r, accounts)
		return
	}
	back.RawQuery = url.Values{"code": {code}, "state": {request.Get("state")}}.Encode()
	http.Redirect(w, r, back.String(), http.StatusFound)
}

func listAccounts(w http.ResponseWriter, r *http.Request, accounts []Account) {
	choices := make([]views.Option, len(accounts))
	for i, account := range accounts {
		choices[i] = views.Option{Value: account.Subject, Label: account.Name, Hint: account.About}
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; frame-ancestors 'none'")
	_ = views.DemoAccounts(choices).Render(views.WithFrame(r.Context(), views.NewFrame(r)), w) // fails only when the caller has gone
}

// token redeems a code, once, for the client that holds the verifier.
func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	if id, secret, _ := r.BasicAuth(); id != ClientID || secret != ClientSecret {
		answer(w, http.StatusUnauthorized, map[string]string{"error": "invalid_client"})
		return
	}
	code := r.PostFormValue("code")
	p.mu.Lock()
	granted, known := p.codes[code]
	delete(p.codes, code)
	p.mu.Unlock()
	if !known || r.PostFormValue("redirect_uri") != granted.request.Get("redirect_uri") ||
		oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) != granted.request.Get("code_challenge") {
		answer(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant"})
		return
	}
	idToken, err := p.idToken(granted)
	if err != nil {
		answer(w, http.StatusInternalServerError, map[string]string{"error": "server_error", "error_description": err.Error()})
		return
	}
	answer(w, http.StatusOK, map[string]string{"token_type": "Bearer", "access_token": rand.Text(), "id_token": idToken})
}

func (p *Provider) idToken(granted authorization) (string, error) {
	claims := granted.account.Describe(p.Issuer, p.Now())
	claims["aud"], claims["nonce"] = ClientID, granted.request.Get("nonce")
	claims["iat"], claims["exp"] = time.Now().Unix(), time.Now().Add(10*time.Minute).Unix()
	granted.account.override(claims)
	return p.Sign(claims)
}

// Sign returns a token of the provider's with these claims.
func (p *Provider) Sign(claims identity.Claims) (string, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.key}, nil)
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}

package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
)

// OIDCConfig names the identity provider and our registration with it.
type OIDCConfig struct {
	Issuer       string
	ClientID     string
	ClientSecret string // empty for a public client
	Scopes       []string
	GroupsClaim  string
}

var errSignInRefused = fault.New(http.StatusUnauthorized, "sign_in_refused", "The sign-in was refused.")

// relyingParty is our side of the code flow.
type relyingParty struct {
	config      OIDCConfig
	callbackURL string
	provider    atomic.Pointer[oidc.Provider]
}

var providerClient = &http.Client{Timeout: 15 * time.Second}

// discover is lazy, so that agents are still served while the provider is down.
func (rp *relyingParty) discover(ctx context.Context) (*oidc.Provider, error) {
	if provider := rp.provider.Load(); provider != nil {
		return provider, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, providerClient), rp.config.Issuer)
	if err != nil {
		return nil, errors.Join(fault.Unavailable("provider_unavailable",
			"The identity provider cannot be reached, or --oidc-issuer is not exactly its issuer. The server's log has the cause."), err)
	}
	rp.provider.Store(provider)
	return provider, nil
}

// CheckProvider reports whether people could sign in now.
func (s *Server) CheckProvider(ctx context.Context) error {
	_, err := s.oidc.discover(ctx)
	return err
}

func (rp *relyingParty) oauth(provider *oidc.Provider) *oauth2.Config {
	scopes := rp.config.Scopes
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{
		ClientID: rp.config.ClientID, ClientSecret: rp.config.ClientSecret,
		Endpoint: provider.Endpoint(), RedirectURL: rp.callbackURL, Scopes: scopes,
	}
}

// authorizeURL is where the browser goes to sign in.
func (rp *relyingParty) authorizeURL(ctx context.Context, a attempt, fresh bool, hint string) (string, error) {
	provider, err := rp.discover(ctx)
	if err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{oidc.Nonce(a.nonce), oauth2.S256ChallengeOption(a.verifier)}
	if fresh {
		// The browser can strip these, so rules look only at the token's auth_time. It is prompt that
		// forces the login, and max_age that demands auth_time. Entra ID also makes max_age the token's life.
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"), oauth2.SetAuthURLParam("max_age", "300"))
	}
	if hint != "" {
		options = append(options, oauth2.SetAuthURLParam("login_hint", hint))
	}
	return rp.oauth(provider).AuthCodeURL(a.state, options...), nil
}

// redeem trades the code for the person's claims, checking what go-oidc leaves to us.
func (rp *relyingParty) redeem(ctx context.Context, a attempt, code string) (identity.Claims, error) {
	provider, err := rp.discover(ctx)
	if err != nil {
		return nil, err
	}
	ctx = oidc.ClientContext(ctx, providerClient)
	token, err := rp.oauth(provider).Exchange(ctx, code, oauth2.VerifierOption(a.verifier))
	if err != nil {
		slog.Warn("the identity provider did not redeem a code", "error", err)
		return nil, errSignInRefused.Saying("The identity provider did not confirm the sign-in. If this repeats, check the client id and secret.")
	}
	raw, _ := token.Extra("id_token").(string)
	idToken, err := provider.Verifier(&oidc.Config{ClientID: rp.config.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, errSignInRefused.Saying("The ID token was refused: %v.", err)
	}
	var claims identity.Claims
	switch err := idToken.Claims(&claims); {
	case err != nil:
		return nil, fmt.Errorf("read the ID token's claims: %w", err)
	case idToken.Nonce != a.nonce:
		return nil, errSignInRefused.Saying("The ID token's nonce belongs to another sign-in.")
	case cmp.Or(claims.Text("azp"), rp.config.ClientID) != rp.config.ClientID:
		return nil, errSignInRefused.Saying("The ID token was issued to another client (azp).")
	case idToken.AccessTokenHash != "" && idToken.VerifyAccessToken(token.AccessToken) != nil:
		return nil, errSignInRefused.Saying("The ID token does not belong to the access token (at_hash).")
	}
	return claims, addUserInfo(ctx, provider, token, claims)
}

// addUserInfo fills in what some providers leave out of the ID token.
func addUserInfo(ctx context.Context, provider *oidc.Provider, token *oauth2.Token, claims identity.Claims) error {
	if provider.UserInfoEndpoint() == "" {
		return nil
	}
	var more identity.Claims
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err == nil {
		err = info.Claims(&more)
	}
	switch {
	case err != nil && claims.Text("email") == "":
		// Without the address we might not recognise someone as the maker of a request.
		slog.Warn("cannot read UserInfo", "error", err)
		return errSignInRefused.Saying("The identity provider did not say who you are (UserInfo failed).")
	case err != nil:
		slog.Warn("cannot read UserInfo; going by the ID token alone", "error", err)
	case info.Subject != claims.Text("sub"):
		return errSignInRefused.Saying("The identity provider described another person (UserInfo has another subject).")
	default:
		claims.Fill(more)
	}
	return nil
}

package sink

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/countersign-desk/countersign/internal/fault"
)

const microsoftMailScope = "https://outlook.office365.com/.default"

// mailTokens gets the access tokens for SMTP's XOAUTH2, by the client credentials grant.
type mailTokens struct {
	grant    clientcredentials.Config
	endpoint endpoint
	last     *oauth2.Token
}

// newMailTokens returns nil if c does not use OAuth.
func newMailTokens(c Config) (*mailTokens, error) {
	switch {
	case c.TokenURL == "" && c.ClientID == "" && c.Scope == "":
		return nil, nil
	case c.ClientID == "":
		return nil, invalid("client_id", "Enter the id of the OAuth client.")
	}
	e, err := newEndpoint(Config{URL: c.TokenURL}, "/")
	if err != nil {
		return nil, invalid("token_url", "%s", fault.From(err).Message)
	}
	return &mailTokens{endpoint: e, grant: clientcredentials.Config{
		ClientID: c.ClientID, ClientSecret: c.Secret, TokenURL: c.TokenURL,
		Scopes: strings.Fields(cmp.Or(c.Scope, microsoftMailScope)), AuthStyle: oauth2.AuthStyleInParams,
	}}, nil
}

func (t *mailTokens) token(ctx context.Context) (string, error) {
	if t.last.Valid() {
		return t.last.AccessToken, nil
	}
	token, err := t.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, t.endpoint.client))
	if err != nil {
		return "", tokenFailure(err)
	}
	if !token.Expiry.IsZero() { // one without would be used for ever
		t.last = token
	}
	return token.AccessToken, nil
}

// tokenFailure does not pass on the library's message, which quotes the answer.
func tokenFailure(err error) *Failure {
	verdict, why := Pause, "Its answer holds no token."
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		f := answer{status: refusal.Response.StatusCode}.failure()
		if why = f.Reason; f.Verdict == Retry {
			verdict = Retry
		}
	} else if _, ok := errors.AsType[*url.Error](err); ok {
		f := FailureOf(err)
		verdict, why = f.Verdict, f.Reason
	}
	return fail(verdict, "The OAuth token URL gave no token. %s", why)
}

package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

// minSecretBytes keeps a setting such as AUTH=none from being cut out of every result.
const minSecretBytes = 8

// Team makes a proxy serve many people. Each presents a credential of their
// own, which goes to the gate and never to the MCP server.
type Team struct {
	Agent string
	// Gate is the server that issued the credentials. Its own key is never sent.
	Gate *client.Client

	secrets  [][]byte
	accounts sync.Map // of *account, by the id of its person or shared key
}

// passesForTeam reports whether a method is known to have no effect and to return no tool's data.
func passesForTeam(method string) bool {
	return slices.Contains([]string{
		"initialize", "server/discover", "ping", "logging/setLevel", "completion/complete",
		"tools/list", "prompts/list", "resources/list", "resources/templates/list",
		"resources/subscribe", "resources/unsubscribe", "subscriptions/listen",
		"notifications/initialized", "notifications/progress", methodCancelled,
	}, method)
}

// admit asks the gate whose credential a request has, each time, so that a revoked one stops at once.
// Without a caller, it has answered the request.
func (t *Team) admit(w http.ResponseWriter, r *http.Request, sessionPrefix string) (caller, bool) {
	refuse := func(status int, why string) (caller, bool) {
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="Countersign"`)
		}
		http.Error(w, why, status)
		return caller{}, false
	}
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if key = strings.TrimSpace(key); !strings.EqualFold(scheme, "Bearer") || key == "" {
		return refuse(http.StatusUnauthorized, "Present your Countersign credential as a bearer token.")
	}
	gate := t.Gate.WithKey(key)
	who, err := gate.WhoAmI(r.Context())
	switch problem := refusalIn(err); {
	case problem.Status != 0:
		return refuse(problem.Status, problem.Detail)
	case err != nil:
		return refuse(http.StatusServiceUnavailable, "Countersign could not check your credential.")
	case who.Agent != t.Agent:
		return refuse(http.StatusForbidden, fmt.Sprintf("This proxy serves the agent %s, and your credential is for %s.", t.Agent, who.Agent))
	}
	holder := who.KeyID
	if who.Person != nil {
		holder = who.Person.ID
	}
	// The id depends on nothing that a caller or a restart can change, so the taint stays.
	session := client.Call{SessionID: fmt.Sprintf("%s-%.10x", sessionPrefix, sha256.Sum256([]byte(holder)))}
	own, _ := t.accounts.LoadOrStore(holder, &account{session: session})
	return caller{account: own.(*account), gate: gate}, true
}

// lapsed says why the gate now refuses a caller's credential, if it does. An outage is no refusal, and is not waited out.
func lapsed(ctx context.Context, from caller) string {
	ctx, stop := context.WithTimeout(ctx, readmitAfter)
	defer stop()
	_, err := from.gate.WhoAmI(ctx)
	return refusalIn(err).Detail
}

// refusalIn is the zero Problem unless err refuses a credential.
func refusalIn(err error) client.Problem {
	if problem, ok := errors.AsType[*client.Problem](err); ok && (problem.Status == http.StatusUnauthorized || problem.Status == http.StatusForbidden) {
		return *problem
	}
	return client.Problem{}
}

// askForReset asks for the caller's taint to be cleared. Only the proxy knows which session is theirs.
func askForReset(w http.ResponseWriter, r *http.Request, from caller) {
	call := from.session
	call.HookType, call.Input = "SESSION_RESET", []byte("{}")
	if _, err := from.gate.Authorize(r.Context(), call); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	fmt.Fprintln(w, "Your session has been reset.")
}

// learnSecrets notes the credentials that the MCP server is given, by the names of their headers and variables, or as the password in a URL.
func (t *Team) learnSecrets(header http.Header) {
	secret := regexp.MustCompile(`(?i)(auth|authorization|key|token|secret|password|cookie|credentials?|_pat)$`)
	learn := func(name, value string) {
		words := strings.Fields(value) // the last follows a scheme such as Bearer
		var found string
		if u, err := url.Parse(value); err == nil && u.User != nil {
			found, _ = u.User.Password()
		} else if secret.MatchString(name) && len(words) > 0 {
			found = words[len(words)-1]
		}
		if quoted := encode(found); len(found) >= minSecretBytes {
			t.secrets = append(t.secrets, quoted[1:len(quoted)-1])
		}
	}
	for name, values := range header {
		for _, value := range values {
			learn(name, value)
		}
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		learn(name, value)
	}
}

// hideSecrets is for a server that repeats its credential, in an error say.
func (t *Team) hideSecrets(m message) message {
	for _, part := range []*jsontext.Value{&m.Params, &m.Result, &m.Error} {
		if *part == nil {
			continue
		}
		text := wellFormed(*part) // which also undoes needless escapes
		for _, secret := range t.secrets {
			if bytes.Contains(text, secret) {
				text = bytes.ReplaceAll(text, secret, []byte("[hidden]"))
				*part = text
			}
		}
		if !part.IsValid(lenient) {
			return failure(m.ID, codeInternal, "the MCP server's answer holds its credential")
		}
	}
	return m
}

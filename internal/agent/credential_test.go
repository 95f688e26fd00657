package agent

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/client"
)

func TestACredentialGoesOnlyToTheServerThatIssuedIt(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	var presented string
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		presented = r.Header.Get("Authorization")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer issuer.Close()
	kept := Credential{URL: issuer.URL, Key: "csk_own", ExpiresAt: time.Now().Add(time.Hour)}
	if err := kept.Save(); err != nil {
		t.Fatal(err)
	}
	path, _ := credentialsPath()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}

	for _, c := range []struct{ url, key, want string }{
		{"", "", "csk_own"}, {issuer.URL + "/", "", "csk_own"}, {issuer.URL, "csk_plain", "csk_plain"},
	} {
		gate, err := Connect(c.url, c.key)
		if err != nil {
			t.Fatal(err)
		}
		if _, _ = gate.Ask(t.Context(), client.Call{SessionID: "s", Input: []byte("{}")}); presented != "Bearer "+c.want {
			t.Errorf("%+v presented %q", c, presented)
		}
	}
	if _, err := Connect(issuer.URL+"/other", ""); err == nil || !strings.Contains(err.Error(), "countersign login") {
		t.Errorf("another address got %v", err)
	}
	if got, _ := ServerURL("", "csk_plain"); got != client.DefaultURL {
		t.Errorf("a plain key would go to %s", got)
	}

	kept.ExpiresAt = time.Now().Add(-time.Minute)
	if err := kept.Save(); err != nil {
		t.Fatal(err)
	}
	if _, err := Connect("", ""); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("an expired credential got %v", err)
	}

	if err := os.WriteFile(path, []byte("[{},]"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := ServerURL("", ""); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a broken file gave %s, %v", got, err)
	}
}

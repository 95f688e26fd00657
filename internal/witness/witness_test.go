package witness_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/witness"
)

func TestAMistakeInTheFlagIsNamed(t *testing.T) {
	private, key, _ := note.GenerateKey(rand.Reader, "witness.example")
	const url = "https://witness.example "
	for says, flags := range map[string][]string{
		"'URL KEY'":       {key},
		"URL comes first": {key + " " + url},
		"NAME+ID+BASE64":  {url + key[:len(key)-4]},
		"mistyped":        {url + "W" + key[1:]},
		"a private key":   {url + private},
		"twice":           {url + key, "https://other.example " + key},
	} {
		if _, err := witness.ParseAll(flags...); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), private) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
	if all, err := witness.ParseAll(" " + url + "\t" + key + "\r\n"); err != nil || all[0].String() != key {
		t.Errorf("with white space: %v, %v", all, err)
	}
}

func TestOnlyACosignatureCountsAsOne(t *testing.T) {
	_, key, _ := note.GenerateKey(rand.Reader, "witness.example")
	signed, _ := ledger.Checkpoint{Origin: "test/1", Size: 9}.Sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	_, ownLine, _ := strings.Cut(string(signed), "\n\n")
	noProof := func(context.Context, int64, int64) ([]ledger.Hash, error) { return nil, nil }
	for _, c := range []struct {
		status int
		body   string
		want   error // nil for an outage
	}{
		{http.StatusOK, "", witness.ErrRefused},
		{http.StatusOK, "<html>Welcome</html>\n", witness.ErrRefused},
		{http.StatusOK, ownLine, witness.ErrRefused},
		{http.StatusFound, "", witness.ErrRefused},
		{http.StatusNotFound, strings.Repeat("\x00\xff", 1<<20), witness.ErrRefused},
		{http.StatusConflict, "-1\n", witness.ErrRefused},
		{http.StatusConflict, "10\n", witness.ErrContradicted},
		{http.StatusConflict, "9\n", witness.ErrContradicted},
		{http.StatusUnprocessableEntity, "", witness.ErrContradicted},
		{http.StatusTooManyRequests, "", nil},
		{http.StatusBadGateway, "", nil},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/add-checkpoint" {
				t.Errorf("%s was asked for", r.URL)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		all, _ := witness.ParseAll(server.URL + "/ " + key)
		_, err := all[0].Cosign(t.Context(), signed, 4, noProof)
		server.Close()
		if err == nil || len(err.Error()) > 1000 || strings.ContainsRune(err.Error(), 0) {
			t.Errorf("%d %.20q: %.100v", c.status, c.body, err)
		}
		for _, kind := range []error{witness.ErrRefused, witness.ErrContradicted} {
			if errors.Is(err, kind) != errors.Is(c.want, kind) {
				t.Errorf("%d %.20q: want %v, got %v", c.status, c.body, c.want, err)
			}
		}
	}
}

package identity

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

func claimsOf(t *testing.T, text string) (claims Claims) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &claims); err != nil {
		t.Fatal(err)
	}
	return claims
}

func TestGroupsAreFoundWhereProvidersPutThem(t *testing.T) {
	claims := claimsOf(t, `{
		"groups": ["a", 7, "b"], "role": "single", "https://app.example/roles": ["auth0"],
		"realm_access": {"roles": ["realm"]}, "resource_access": {"desk.example": {"roles": ["client"]}},
		"x.y": ["literal"], "x": {"y": ["path"]}}`)
	for name, want := range map[string][]string{
		"groups": {"a", "b"}, "role": {"single"}, "https://app.example/roles": {"auth0"},
		"realm_access.roles": {"realm"}, "resource_access.desk.example.roles": {"client"},
		"x.y": {"literal"}, "realm_access": nil, "absent.path": nil,
	} {
		if got := claims.Groups(name); !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
}

func TestAnAddressIsVerifiedOnlyByAVerdictOnThatAddress(t *testing.T) {
	for _, c := range []struct {
		token, userInfo string
		want            bool
	}{
		{`{"email": "a@x", "email_verified": true}`, `{}`, true},
		{`{"email": "a@x", "email_verified": "false"}`, `{}`, false},
		{`{"email": "a@x", "email_verified": [true]}`, `{}`, false},
		{`{"email": "a@x"}`, `{}`, false},
		{`{"email": "a@x", "xms_edov": true}`, `{}`, true},
		{`{"email": "a@x", "email_verified": false, "xms_edov": true}`, `{}`, false},
		{`{}`, `{"email": "a@x", "email_verified": true}`, true},
		{`{"email": "A@x"}`, `{"email": "a@x", "email_verified": true}`, true},
		{`{"email": "boss@x"}`, `{"email": "a@x", "email_verified": true}`, false},
		{`{"email_verified": true}`, `{"email": "boss@x"}`, false},
		{`{"xms_edov": true}`, `{"email": "boss@x"}`, false},
	} {
		claims := claimsOf(t, c.token)
		claims.Fill(claimsOf(t, c.userInfo))
		if got := claims.emailVerified(); got != c.want {
			t.Errorf("token %s with UserInfo %s: verified is %v", c.token, c.userInfo, got)
		}
	}
}

func TestGrantsSurviveBeingListed(t *testing.T) {
	grant := rapid.Custom(func(t *rapid.T) Grant {
		return Grant{
			Role:  rapid.StringMatching(`[a-z][a-z_-]{0,8}`).Draw(t, "role"),
			Kind:  rapid.SampledFrom([]string{ByGroup, BySubject}).Draw(t, "kind"),
			Value: rapid.StringMatching(`(cn=|auth0\||/|urn:)?[A-Zé]([A-Z ,=:]{0,10}[A-Z])?(,ou=people)?`).Draw(t, "value"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(grant).Draw(t, "grants")
		var texts []string
		for _, g := range want {
			texts = append(texts, g.String())
		}
		separator := rapid.SampledFrom([]string{",", ", ", ";", " ", "\r\n"}).Draw(t, "separator")
		if got, err := ParseGrants(strings.Join(texts, separator)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestAGroupIsMatchedWithOrWithoutKeycloaksSlash(t *testing.T) {
	p, err := claimsOf(t, `{"sub": "s", "groups": ["/ops", "/sales/admin"]}`).Person("groups")
	if err != nil {
		t.Fatal(err)
	}
	for group, want := range map[string]bool{"ops": true, "/ops": true, "sales/admin": true, "admin": false, "sales": false} {
		if got := (Grant{Role: Admin, Kind: ByGroup, Value: group}).Covers(p); got != want {
			t.Errorf("a grant to %s covers them: %v", group, got)
		}
	}
}

func TestAGrantByEmailNamesOneBareAddress(t *testing.T) {
	for address, want := range map[string]bool{
		"a@x.com": true, "O'Neil+desk@x.example": true, "é@x.com": true, "a@localhost": true,
		"@example.com": false, "<a@x.com>": false, "A <a@x.com>": false, "a@": false, "a@x.com.": false, "*@x.com": false,
		"mailto:a@x.com": false, `"a@x.com"`: false, "a@x.com,b@x.com": false, "a@x.com (A)": false, "a@b@x.com": false,
	} {
		if _, err := NewGrant(Admin, ByEmail, address); (err == nil) != want {
			t.Errorf("%s: %v", address, err)
		}
	}
}

package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/countersign-desk/countersign/internal/fault"
)

// Claims is what an identity provider said about someone, as decoded JSON.
type Claims map[string]any

// PersonID derives a person's id, so that it is the same on every server and reveals nothing.
func PersonID(issuer, subject string) string {
	sum := sha256.Sum256([]byte(issuer + "\x00" + subject))
	return "usr_" + hex.EncodeToString(sum[:16])
}

// Person reads who the claims describe. Groups are taken from groupsClaim.
func (c Claims) Person(groupsClaim string) (Person, error) {
	subject, _ := c["sub"].(string)
	if subject == "" || len(subject) > 255 || strings.ContainsFunc(subject, unicode.IsControl) {
		return Person{}, fault.Invalid("invalid_subject", "The identity provider gave no usable subject (sub).")
	}
	p := Person{
		Issuer: c.Text("iss"), Subject: subject, Name: c.Text("name"),
		Email: c.Text("email"), EmailVerified: c.emailVerified(),
		Username: c.Text("preferred_username"), Groups: withoutRoot(c.Groups(groupsClaim)),
	}
	p.ID, p.ProviderSession = PersonID(p.Issuer, p.Subject), c.Text("sid")
	// Handles only ever bar someone from deciding, so an unverified address counts too.
	for _, name := range []string{subject, p.Email, p.Username, c.Text("upn")} {
		if handle := Handle(name); handle != "" && !slices.Contains(p.Handles, handle) {
			p.Handles = append(p.Handles, handle)
		}
	}
	if seconds, ok := c["auth_time"].(float64); ok && seconds > 0 {
		p.AuthTime = time.Unix(int64(seconds), 0).UTC()
	}
	return p, nil
}

// Text returns a string claim, in a form that PostgreSQL can store.
func (c Claims) Text(name string) string {
	text, _ := c[name].(string)
	return storable(text)
}

// storable marks a NUL rather than drop it, which could turn one name into another.
func storable(text string) string { return strings.ReplaceAll(text, "\x00", "\uFFFD") }

// emailVerified accepts the string that some providers send, and Entra ID's own claim.
func (c Claims) emailVerified() bool {
	verified, said := c["email_verified"]
	if !said {
		verified = c["xms_edov"]
	}
	return c.Text("email") != "" && (verified == true || verified == "true")
}

// Groups reads a claim that holds one name or a list. The literal name is tried
// before a dotted path, because Auth0's claims are named by URL.
func (c Claims) Groups(name string) (groups []string) {
	switch value := lookUp(c, name).(type) {
	case string:
		groups = append(groups, storable(value))
	case []any:
		for _, item := range value {
			if group, ok := item.(string); ok {
				groups = append(groups, storable(group))
			}
		}
	}
	return groups
}

// withoutRoot adds "ops" for "/ops", the path by which Keycloak names a group. A subgroup keeps its parents.
func withoutRoot(groups []string) []string {
	all := slices.Clone(groups)
	for _, group := range groups {
		if name, isPath := strings.CutPrefix(group, "/"); isPath && name != "" && name[0] != '/' {
			all = append(all, name)
		}
	}
	return all
}

// lookUp tries every dot as the separator, since a step (a Keycloak client id) may have dots of its own.
func lookUp(object map[string]any, path string) any {
	if value, ok := object[path]; ok {
		return value
	}
	for i, r := range path {
		if inner, ok := object[path[:i]].(map[string]any); ok && r == '.' {
			if value := lookUp(inner, path[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// Overage reports that the provider left the groups out because there were too many.
func (c Claims) Overage(groupsClaim string) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return elsewhere[groupsClaim] != nil || c["hasgroups"] == true
}

// Fill adds the UserInfo claims that the ID token lacks.
func (c Claims) Fill(userInfo Claims) {
	// A verdict on one address must not vouch for another.
	email := c.Text("email")
	if email == "" {
		delete(c, "email_verified")
		delete(c, "xms_edov")
	}
	otherAddress := email != "" && Handle(email) != Handle(userInfo.Text("email"))
	for name, value := range userInfo {
		_, have := c[name]
		vouches := name == "email_verified" || name == "xms_edov"
		if !have && name != "auth_time" && (!vouches || !otherAddress) {
			c[name] = value
		}
	}
}

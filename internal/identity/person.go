// Package identity says who someone is and what they may do.
package identity

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/passkey"
)

// The built-in roles. Any other name is an approval role that policy can require.
const (
	Reviewer   = "reviewer"
	Compliance = "compliance"
	Admin      = "admin"
	Override   = "override"
)

// Person is someone who has signed in.
type Person struct {
	ID              string // opaque and stable for an (issuer, subject) pair; never an address
	Issuer          string
	Subject         string
	Name            string
	Email           string
	EmailVerified   bool
	Username        string
	Groups          []string
	Handles         []string      // Handle of the subject, and of every address and username they have had
	Roles           []string      // from today's grants
	Grants          []Grant       // one for each role
	Passkeys        []passkey.Key // in force
	Inactive        bool          // deactivated, or known from an earlier identity provider
	SignedInAt      time.Time     // when this browser session began
	ProviderSession string        // the provider's sid, if it gave one
	AuthTime        time.Time     // the provider's auth_time; zero when it gave none
}

// Has reports whether the person holds role.
func (p Person) Has(role string) bool { return slices.Contains(p.Roles, role) }

// Among reports whether one of handles names the person.
func (p Person) Among(handles []string) bool {
	return slices.ContainsFunc(handles, func(h string) bool {
		return h == p.ID || slices.Contains(p.Handles, h)
	})
}

// Label is what pages call the person.
func (p Person) Label() string {
	for _, label := range []string{p.Name, p.Email, p.Username} {
		if label != "" {
			return label
		}
	}
	return p.Subject
}

// Handle is the form in which subjects, addresses and usernames are compared.
func Handle(name string) string {
	return strings.ReplaceAll(strings.ToLower(norm.NFC.String(strings.TrimSpace(name))), "ς", "σ") // both are Σ in upper case
}

// enclosed finds an address anywhere, and any name between angle brackets.
var enclosed = regexp.MustCompile(`[^\s<>()\[\],;:"]+@[^\s<>()\[\],;:"]+|<[^<>@]+>`)

// HandlesIn returns everyone whom a caller's name for a person may mean: "Reviewer <reviewer@example.com>" also means that address.
func HandlesIn(name string) (handles []string) {
	whole := Handle(name)
	if whole == "" {
		return nil
	}
	handles = append(handles, whole)
	for _, part := range enclosed.FindAllString(whole, -1) {
		handles = list.Union(handles, strings.Trim(part, "<>' ."))
	}
	return handles
}

// InAny reports whether the person is a member of one of groups.
func (p Person) InAny(groups []string) bool {
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(p.Groups, group) })
}

package identity

import (
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/countersign-desk/countersign/internal/fault"
)

// BuiltInRoles are the roles whose meaning is fixed.
var BuiltInRoles = []string{Reviewer, Compliance, Admin, Override}

const maxGrantPartBytes = 256

// nextGrant finds where another grant starts. A bare comma does not, since group names such as "cn=ops,ou=people" have them.
var nextGrant = regexp.MustCompile(`[,;\s]+([^,;\s=]+=(?i:group|email|subject):)`)

// ParseGrants reads lists of ROLE=KIND:VALUE, separated by commas, semicolons or white space.
func ParseGrants(lists ...string) (grants []Grant, err error) {
	for line := range strings.Lines(nextGrant.ReplaceAllString(strings.Join(lists, "\n"), "\n$1")) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		g, err := parseGrant(line)
		if err != nil {
			return nil, err
		}
		grants = append(grants, g)
	}
	return grants, nil
}

func parseGrant(text string) (Grant, error) {
	role, match, hasRole := strings.Cut(text, "=")
	kind, value, hasKind := strings.Cut(match, ":")
	if !hasRole || !hasKind {
		return Grant{}, fault.Incomplete("invalid_grant", "%q is not ROLE=group:NAME, ROLE=email:ADDRESS or ROLE=subject:ID.", text)
	}
	return NewGrant(role, kind, value)
}

// RoleName gives a role as someone typed it its one spelling, and reports whether it can be granted.
func RoleName(typed string) (role string, valid bool) {
	if role = strings.TrimSpace(typed); slices.Contains(BuiltInRoles, Handle(role)) {
		role = Handle(role)
	}
	return role, plainName(role) && !strings.ContainsAny(role, " =,@") // events name roles, and hold no address
}

// NewGrant checks a grant as someone typed it, and gives it its one spelling.
func NewGrant(role, kind, value string) (Grant, error) {
	role, validRole := RoleName(role)
	g := Grant{role, Handle(kind), strings.TrimSpace(value)}
	refusal := fault.Incomplete("invalid_grant", "")
	switch {
	case !validRole:
		return g, refusal.Saying("The role must be one word, such as reviewer or senior.").At("/role")
	case g.Kind != ByGroup && g.Kind != ByEmail && g.Kind != BySubject:
		return g, refusal.Saying("A role is granted by group, email or subject.").At("/kind")
	case !plainName(g.Value):
		return g, refusal.Saying("Name the %s, in at most %d bytes of plain text.", g.Kind, maxGrantPartBytes).At("/value")
	case g.Kind == ByEmail && !isAddress(g.Value):
		return g, refusal.Saying("%q is not one email address, such as name@example.com. For many people, grant by group.", g.Value).At("/value")
	case g.Kind == ByEmail:
		g.Value = Handle(g.Value)
	}
	return g, nil
}

func plainName(text string) bool {
	return text != "" && len(text) <= maxGrantPartBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// isAddress is false for a name, brackets or a wildcard around the address, with which it would match nobody.
func isAddress(text string) bool {
	parsed, err := mail.ParseAddress(text)
	return err == nil && parsed.Address == text && !strings.Contains(text, "*")
}

// GroupName checks a group as someone typed it.
func GroupName(typed string) (string, error) {
	if group := strings.TrimSpace(typed); plainName(group) {
		return group, nil
	}
	return "", fault.Incomplete("invalid_group", "Name the group, in at most %d bytes of plain text.", maxGrantPartBytes).At("/group")
}

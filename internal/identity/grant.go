package identity

import "slices"

// What a grant can match.
const (
	ByGroup   = "group"
	ByEmail   = "email"
	BySubject = "subject"
)

// Grant gives a role to whoever matches.
type Grant struct {
	Role  string `json:"role"`
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

func (g Grant) String() string { return g.Role + "=" + g.Grantee() }

// Grantee is whom the grant names, as KIND:VALUE.
func (g Grant) Grantee() string { return g.Kind + ":" + g.Value }

// AsGrantee returns each Grantee that may mean p. It only ever bars them, so past and unverified addresses count.
func (p Person) AsGrantee() []string {
	names := []string{BySubject + ":" + p.Subject}
	for _, group := range p.Groups {
		names = append(names, ByGroup+":"+group)
	}
	for _, handle := range p.Handles {
		names = append(names, ByEmail+":"+handle)
	}
	return names
}

// Covers reports whether the grant applies to p. An address counts only when verified.
func (g Grant) Covers(p Person) bool {
	switch g.Kind {
	case ByGroup:
		return slices.Contains(p.Groups, g.Value)
	case ByEmail:
		return p.EmailVerified && Handle(p.Email) == Handle(g.Value)
	case BySubject:
		return p.Subject == g.Value
	}
	return false
}

// Under returns the person with the roles that grants give them. Someone who is inactive has none.
func (p Person) Under(grants []Grant) Person {
	p.Roles, p.Grants = nil, nil
	for _, g := range grants {
		if !p.Inactive && g.Covers(p) && !p.Has(g.Role) {
			p.Roles, p.Grants = append(p.Roles, g.Role), append(p.Grants, g)
		}
	}
	slices.Sort(p.Roles)
	return p
}

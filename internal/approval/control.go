package approval

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
)

// Control is an admin's change that loosens a control, and so needs a second admin.
type Control struct {
	Name    string          `json:"name"`
	Target  string          `json:"target"`
	Title   string          `json:"title"`
	Basis   string          `json:"basis"` // a digest of what it changes, as that was when it was proposed
	Payload jsontext.Value  `json:"payload"`
	Grant   *identity.Grant `json:"grant,omitzero"`    // whoever it covers is a maker
	Removes []string        `json:"removes,omitempty"` // the ids of the admins who would lose the role
	KeyID   string          `json:"key_id,omitempty"`  // the API key that proposed it, if no person did
}

// ControlRule is the rule of every Control.
var ControlRule = policy.Requirement{
	Rule:      "four_eyes",
	Role:      identity.Admin,
	Approvals: 1,
	ExpiresIn: policy.Duration(7 * 24 * time.Hour),
	Reason:    "This change loosens a control, so a second admin must agree.",
	Guidance:  "Check that the change is intended, and no wider than it needs to be.",
}

// RemovalRule takes the place of ControlRule where the admin role is taken away. Were it
// enough for the request to expire, one of two admins could never be removed against their will.
var RemovalRule = policy.Requirement{
	Rule:      "admin_removal",
	Role:      identity.Admin,
	Approvals: 1,
	ExpiresIn: ControlRule.ExpiresIn,
	Reason:    "This takes the admin role away. It takes effect when a second admin agrees, or at the deadline unless it is rejected.",
	Guidance:  "An admin who would lose the role keeps it meanwhile, and cannot reject this.",
}

// TookEffect is the step of a removal that was carried out because nobody rejected it in time.
const TookEffect = "took_effect"

const voidPrefix = "This change is void: "

// Void ends a control's request. why is ErrVoid, or another refusal with its code.
func Void(r Request, why *fault.Error, now time.Time) Request {
	return r.end(Cancelled, Cancelled, now).after(Step{What: Cancelled, Comment: why.Message}, now)
}

// whyVoid returns what Void was given, or nil for a request that did not end so.
func (r Request) whyVoid() error {
	ending := r.Ending()
	if r.Control == nil || r.Status != Cancelled || ending.By != nil || !strings.HasPrefix(ending.Comment, voidPrefix) {
		return nil
	}
	return ErrVoid.Saying("%s", ending.Comment)
}

// IsRemoval reports whether the request is under RemovalRule.
func (r Request) IsRemoval() bool {
	return r.Control != nil && r.Needs[0].Rule.Rule == RemovalRule.Rule
}

// WouldRemove reports whether the request would take the admin role from p.
func (r Request) WouldRemove(p identity.Person) bool {
	return r.Control != nil && slices.Contains(r.Control.Removes, p.ID)
}

// Unopposed reports whether a removal has reached its deadline, and has yet to be carried out.
func (r Request) Unopposed() bool {
	_, done := r.Last(TookEffect)
	return r.IsRemoval() && r.Status == Expired && !done
}

// TakeEffect notes that an unopposed removal has been carried out. The request stays expired: no timer approves.
func TakeEffect(r Request, now time.Time) Request { return r.after(Step{What: TookEffect}, now) }

// ChangeMade reports whether what a control's request asks for has been done.
func (r Request) ChangeMade() bool {
	_, tookEffect := r.Last(TookEffect)
	return r.Control != nil && (r.Decision == Approved || tookEffect)
}

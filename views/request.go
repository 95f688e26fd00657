package views

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/desk"
)

// The forms of a request's page, as the ID of a Form.
const (
	DecisionForm = "decision"
	OverrideForm = "override"
	AssignForm   = "assign"
	CancelForm   = "cancel"
	RevokeForm   = "revoke"
	AppealForm   = "appeal"
)

// RequestPage is one request as one person sees it.
type RequestPage struct {
	desk.Case
	Viewer identity.Person
	Posted Form // the form that was refused, if one was
}

// offers reports whether the viewer can use a form now. The rules check again when it is posted.
func (p RequestPage) offers(form string) bool {
	switch form {
	case DecisionForm:
		return p.Admits(p.Viewer, p.Now) == nil
	case OverrideForm:
		return p.AdmitsOverride(p.Viewer, p.Now) == nil
	case AssignForm:
		return p.offers(DecisionForm) && len(p.assignees()) > 0
	case CancelForm:
		return p.PendingAt(p.Now) && p.OwnedBy(p.Viewer)
	case RevokeForm:
		return p.MayRevoke(p.Viewer, p.Now) == nil
	case AppealForm:
		return p.Appealable() && p.OwnedBy(p.Viewer)
	}
	return false
}

func (p RequestPage) offersMore() bool {
	return slices.ContainsFunc([]string{OverrideForm, AssignForm, CancelForm, RevokeForm, AppealForm}, p.offers)
}

// form returns a form as it was posted, or blank.
func (p RequestPage) form(id string) Form {
	if p.Posted.ID == id {
		return p.Posted
	}
	return Form{ID: id}
}

// opened proves when the viewer first opened the request. A refused form does not restart that clock.
func (p RequestPage) opened() string { return cmp.Or(p.Posted.Values.Get("opened"), p.Stamp) }

// unsentComment is what the viewer typed into a form that the page no longer has.
func (p RequestPage) unsentComment() string {
	if p.offers(p.Posted.ID) {
		return ""
	}
	return p.Posted.Values.Get("comment")
}

// confirmation is the decision's tick, which holds only for the evidence that it was given for.
func (p RequestPage) confirmation(id string) Form {
	form := p.form(id)
	if form.Values.Get("evidence_digest") != p.Evidence.Digest {
		form.Values = url.Values{}
	}
	return form
}

func (p RequestPage) assignees() (options []Option) {
	for _, person := range p.Deciders {
		if p.AssignedTo != nil && p.AssignedTo.ID == person.ID {
			continue
		}
		option := Option{Value: person.ID, Label: person.Label()}
		if person.ID == p.Viewer.ID {
			option.Label += " (me)"
		} else if person.Email != "" && person.Email != option.Label {
			option.Label += " (" + person.Email + ")"
		}
		options = append(options, option)
	}
	return options
}

func (p RequestPage) deciderNames() string {
	names := make([]string, len(p.Deciders))
	for i, person := range p.Deciders {
		names[i] = person.Label()
	}
	return firstFew(names, 5)
}

func (p RequestPage) escalationOptions() []Option {
	options := choose("Choose a role", Options(p.EscalateTo...))
	for i, option := range options {
		if slices.Contains(p.EscalationRoles(), option.Value) {
			options[i].Label += " (named by the rule)"
		} else if option.Value == identity.Reviewer {
			options[i].Label = "another reviewer"
		}
	}
	return options
}

// choose puts an empty choice first, so that nothing is preselected.
func choose(label string, options []Option) []Option {
	return append([]Option{{Label: label}}, options...)
}

// subject is what a button calls the request.
func (p RequestPage) subject() string {
	if p.Control != nil {
		return "this change"
	}
	return Visible(p.Name())
}

func (p RequestPage) freshLoginURL() string {
	return Link("/auth/login", "next", RequestURL(p.ID), "fresh", "1")
}

var makerParts = map[string]string{
	approval.PartOwner:      "owns the agent",
	approval.PartKeyCreator: "made its key",
	approval.PartRequester:  "asked for this",
	approval.PartDelegator:  "delegated this",
	approval.PartProposer:   "proposed this",
	approval.PartGrantee:    "would gain from it",
}

// actionFields sets a tool's arguments apart from the rest of its input, and
// leaves out only the tool's name, which is the page's title.
func actionFields(name string, input []byte) (arguments, rest jsonValue) {
	whole := parseFields(input)
	at := slices.IndexFunc(whole.members, func(m jsonValue) bool { return m.name == "arguments" })
	if at < 0 {
		return whole, rest
	}
	arguments = whole.members[at]
	rest.members = slices.DeleteFunc(slices.Delete(whole.members, at, at+1), func(m jsonValue) bool {
		return m.name == "tool_name" && m.text == name
	})
	return arguments, rest
}

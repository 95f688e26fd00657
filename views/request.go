package views

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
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
	Posted Form   // the form that was refused, if one was
	In     string // the query of the desk's list from which it was opened
	Drawn  *Drawn // when only its news is wanted

	previewing bool // Evidence is as it would be after an edit
}

// Drawn is what an open page of a request was drawn from.
type Drawn struct {
	Digest   string
	WithForm bool
}

// DeskURL is the list from which the page was opened.
func (p *RequestPage) DeskURL() string { return (&url.URL{Path: "/requests", RawQuery: p.In}).String() }

func (p *RequestPage) editURL() string { return Link("/requests/"+p.ID+"/edit", "in", p.In) }

// standingOffer is the most that an approval may allow beyond the action, or nil.
func (p *RequestPage) standingOffer() *policy.StandingOffer {
	if _, offered := p.StandingOffer(); !offered {
		return nil
	}
	return p.Evidence.Standing
}

func (p *RequestPage) questionButton() string {
	if p.MaySendBack() {
		return "Send the question"
	}
	return "Reject " + p.subject()
}

// offers reports whether the viewer can use a form now. The rules check again when it is posted.
func (p *RequestPage) offers(form string) bool {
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

func (p *RequestPage) offersAny(forms ...string) bool { return slices.ContainsFunc(forms, p.offers) }

// form returns a form as it was posted, or blank.
func (p *RequestPage) form(id string) Form {
	if p.Posted.ID == id {
		return p.Posted
	}
	return Form{ID: id}
}

// opened proves when the viewer first opened the request. A refused form does not restart that clock.
func (p *RequestPage) opened() string { return cmp.Or(p.Posted.Values.Get("opened"), p.Stamp) }

// unsentComment is what the viewer typed into a form that the page no longer has.
func (p *RequestPage) unsentComment() string {
	if p.offers(p.Posted.ID) {
		return ""
	}
	return p.Posted.Values.Get("comment")
}

// confirmation is the decision's tick, which holds only for the evidence that it was given for.
func (p *RequestPage) confirmation(id string) Form {
	form := p.form(id)
	if form.Values.Get("evidence_digest") != p.Evidence.Digest {
		form.Values = url.Values{}
	}
	return form
}

func (p *RequestPage) assignees() (options []Option) {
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

func (p *RequestPage) deciderNames() string {
	names := make([]string, len(p.Deciders))
	for i, person := range p.Deciders {
		names[i] = person.Label()
	}
	return firstFew(names, 5)
}

func (p *RequestPage) escalationOptions() []Option {
	options := choose("Choose a role", nil)
	for _, e := range p.Escalations {
		options = append(options, Option{Value: e.Role, Label: e.Role})
	}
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
func (p *RequestPage) subject() string {
	if p.Control != nil {
		return "this change"
	}
	return Visible(p.Name())
}

func (p *RequestPage) freshLoginURL() string {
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

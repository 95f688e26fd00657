package views

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
)

// follows returns the attributes of a region that script replaces by its newer self while changing is true.
func follows(id string, changing bool, seconds string) templ.Attributes {
	if !changing {
		return templ.Attributes{"id": id}
	}
	return templ.Attributes{"id": id, "data-refresh": seconds}
}

// live is follows for a region of a request's pages. A pending one is looked at every second.
func (p *RequestPage) live(id string) templ.Attributes {
	if p.Status == approval.Pending {
		return follows(id, true, "1")
	}
	return follows(id, p.mayYetChange(), "2")
}

// mayYetChange reports whether news of a request that has ended is worth waiting for.
func (p *RequestPage) mayYetChange() bool {
	if p.Appeal != nil {
		return p.Appeal.PendingAt(p.Now) || mayYetRun(*p.Appeal, p.Now)
	}
	return mayYetRun(p.Request, p.Now) || p.Decision == approval.Rejected && p.Repeat == nil && p.Now.Before(p.ExpiresAt.Time)
}

// newsURL says what the page was drawn from, so that its news can tell when that no longer holds.
func (p *RequestPage) newsURL() string {
	form := ""
	if p.offers(DecisionForm) {
		form = "yes"
	}
	return Link(RequestURL(p.ID)+"/news", "digest", p.EvidenceDigest, "form", form, "in", p.In)
}

// outdated says why an open page must be loaded again before it is used to decide, or is empty.
func (p *RequestPage) outdated(ctx context.Context) string {
	switch edit, _ := p.Last(approval.Edited); {
	case p.Drawn == nil:
	case p.Drawn.Digest != p.EvidenceDigest && edit.By != nil:
		return whoIs(ctx, edit.By, "You") + " edited the action since you opened this page."
	case !p.Drawn.WithForm && p.offers(DecisionForm):
		return "You can now decide this."
	}
	return ""
}

// warned returns the neighbours that a reviewer is warned of, those that ran anyway or were refused first.
func (p *RequestPage) warned() []approval.Neighbour {
	const most = 3
	warned := slices.DeleteFunc(slices.Clone(p.News), func(n approval.Neighbour) bool { return n.Warning(p.Now) == "" })
	rank := func(n approval.Neighbour) int {
		if n.RanAnyway {
			return -1
		}
		return slices.Index([]string{approval.Revoked, approval.Rejected, approval.Approved, approval.SentBack, approval.Pending}, n.Fate(p.Now).Outcome)
	}
	slices.SortStableFunc(warned, func(a, b approval.Neighbour) int { return rank(a) - rank(b) })
	firstPending := slices.IndexFunc(warned, func(n approval.Neighbour) bool { return n.PendingAt(p.Now) && !n.RanAnyway })
	if firstPending >= 0 {
		warned = warned[:firstPending+1]
	}
	return warned[:min(len(warned), most)]
}

// newsOf says what became of the same action, in words that a time can follow.
func newsOf(ctx context.Context, p *RequestPage, n approval.Neighbour) (words string, tone Tone, step approval.Step) {
	fate, step, who := n.Fate(p.Now), n.Settled(), "The server"
	if step.By != nil {
		who = whoIs(ctx, step.By, "You")
	}
	escalation, _ := n.Last(approval.Escalated)
	switch {
	case fate.InDoubt:
		return "The same action may already have run. Its request was ended, since history had been lost,", Bad, step
	case fate.Outcome == approval.Pending && escalation.By != nil:
		return whoIs(ctx, escalation.By, "You") + " escalated the same action to " + Visible(escalation.Role) + ", where it waits,", Warn, escalation
	case fate.Outcome == approval.Pending && n.Index > p.Index:
		return "The same action was asked again", Neutral, n.History[0]
	case fate.Outcome == approval.Pending:
		return "The same action also waits in another request, asked", Neutral, n.History[0]
	case fate.Outcome == approval.SentBack:
		return who + " sent the same action back", Warn, step
	case fate.Outcome == approval.Revoked:
		return who + " revoked an approval of the same action", Bad, step
	case fate.Outcome == approval.Rejected:
		return who + " rejected the same action", Bad, step
	case fate.Outcome == approval.Expired, fate.Outcome == approval.Cancelled:
		return "Nobody decided its request, asked", Neutral, n.History[0]
	case fate.Ran && !n.RanAnyway && n.Action.ToRun() == p.Action.ToRun():
		return "The same action has already run. " + who + " approved it", Warn, step
	case fate.Edited && n.Action.Asked != p.Action.Asked:
		return who + " edited another action into this one, and approved it", Warn, step
	case fate.Edited:
		return who + " edited and approved the same action", Warn, step
	}
	return who + " approved the same action", Warn, step
}

// newsInBrief counts the neighbours by outcome: "2 pending and 1 rejected".
func newsInBrief(p *RequestPage) string {
	var counts []string
	for _, outcome := range search.Outcomes {
		others := func(n approval.Neighbour) bool { return n.Fate(p.Now).Outcome != outcome }
		if n := len(slices.DeleteFunc(slices.Clone(p.News), others)); n > 0 {
			counts = append(counts, Count(n)+" "+strings.ToLower(Sentence(outcome)))
		}
	}
	return inAList(counts)
}

// shownNews is the neighbours that are listed, those that have ended first.
func (p *RequestPage) shownNews() (shown []approval.Neighbour) {
	const most = 8
	for _, pending := range []bool{false, true} {
		for _, n := range p.News {
			if n.PendingAt(p.Now) == pending && len(shown) < most {
				shown = append(shown, n)
			}
		}
	}
	return shown
}

func relationOf(p *RequestPage, n approval.Neighbour) string {
	if n.SameAction {
		return "The same action"
	}
	shared := slices.DeleteFunc(slices.Clone(n.Action.RecordIDs), func(id string) bool { return !slices.Contains(p.Action.RecordIDs, id) })
	return "Also on " + Visible(cmp.Or(firstFew(shared, 2), "a record that it named before an edit"))
}

// warningsInWords words the warnings that a ballot records.
func warningsInWords(warnings []string) []string {
	words := make([]string, len(warnings))
	for i, warning := range warnings {
		kind, subject, _ := strings.Cut(warning, ": ")
		if words[i] = strings.ReplaceAll(kind, "_", " "); subject != "" {
			words[i] += " (" + subject + ")"
		}
	}
	return words
}

// casterOf names who cast a ballot of an earlier round. The evidence has only their role.
func (p *RequestPage) casterOf(ctx context.Context, round approval.Round, ballot approval.RoundBallot) string {
	who := "A reviewer"
	for _, earlier := range p.Rounds {
		for _, s := range earlier.History {
			if earlier.ID == round.RequestID && s.What == ballot.What && s.At.Equal(ballot.At.Time) && s.Comment == ballot.Comment {
				if who = "The timer"; s.By != nil {
					who = whoIs(ctx, s.By, "You")
				}
			}
		}
	}
	if ballot.What == approval.Escalated {
		return who + ", to " + Visible(ballot.Role)
	}
	return who + ", as " + Visible(ballot.Role)
}

// nameOf returns the name of the person whom an address stands for, or else the address.
func (p *RequestPage) nameOf(address string) string {
	return cmp.Or(p.Names[identity.Handle(address)], address)
}

// escalationWarning says what is lost by an escalation, or is empty.
func escalationWarning(ctx context.Context, e approval.Escalation) string {
	var losses []string
	for _, who := range e.Dropped {
		losses = append(losses, "the approval by "+whoIs(ctx, &who, "you")+" no longer counts")
	}
	if e.Stuck {
		losses = append(losses, "too few people who have signed in could then approve it")
	}
	return inAList(losses)
}

package views

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/store/desk"
)

// refused, followed by what was attempted, is the step that stands for a refusal.
const refused = "refused "

// slips are refusals of a form that was merely incomplete. The ledger has them; a timeline is clearer without.
var slips = []*fault.Error{approval.ErrUnknownAction, approval.ErrUnconfirmed, approval.ErrNoComment, approval.ErrNoRole}

// timeline is the request's history with the refused attempts among it, and a run without permission.
func (p *RequestPage) timeline() []approval.Step {
	steps := slices.Clone(p.History)
	for _, r := range p.Refusals {
		if !slices.ContainsFunc(slips, func(slip *fault.Error) bool { return slip.Code == r.Code }) {
			steps = append(steps, approval.Step{What: refused + r.What, By: r.By, At: canon.At(r.At), Index: r.Index, ReasonCode: r.Code})
			if r.Code == approval.ErrBlocked.Code {
				steps[len(steps)-1].Comment = r.Reason
			}
		}
	}
	if p.RanAnyway != nil {
		steps = append(steps, *p.RanAnyway)
	}
	slices.SortStableFunc(steps, func(a, b approval.Step) int { return cmp.Compare(a.Index, b.Index) })
	return steps
}

// stepTitle says in a sentence what happened.
func stepTitle(ctx context.Context, r approval.Request, s approval.Step) string {
	who := "The agent"
	if s.By != nil {
		who = whoIs(ctx, s.By, "You")
	}
	if attempt, isRefusal := strings.CutPrefix(s.What, refused); isRefusal {
		return who + " tried to " + strings.Replace(attempt, "claim", "collect the approval", 1) + ", which was refused"
	}
	switch s.What {
	case approval.Opened:
		if r.Control != nil {
			return who + " proposed the change"
		} else if r.AppealOf != "" {
			return who + " appealed a rejection"
		}
		if r.Follows != "" {
			return who + " asked again, after a question"
		}
		return who + " asked"
	case approval.Approved, approval.Rejected:
		if s.ReasonCode == approval.NeedsInformation && r.IsSentBack() {
			return who + " sent it back with a question"
		}
		if s.AuthorityReference != "" {
			return who + " " + s.What + " by break-glass" + howSigned(s)
		}
		return who + " " + s.What + " as " + Visible(s.Role) + andTheLike(s.Standing) + howSigned(s)
	case approval.Escalated:
		if s.By == nil {
			who = "Nobody decided in time, so it was"
		}
		return who + " escalated to " + Visible(s.Role)
	case approval.Assigned:
		if s.By.ID == s.To.ID {
			return who + " took it on"
		}
		return who + " assigned it to " + whoIs(ctx, s.To, "you")
	case approval.Edited:
		return who + " edited the action, which voided any earlier approval"
	case approval.StandingEnded:
		if s.By == nil {
			return "The standing approval ended"
		}
		return who + " revoked the standing approval"
	case approval.Expired:
		return "It expired without a decision"
	case approval.TookEffect:
		return "Nobody rejected the removal, so it took effect"
	case approval.Claimed:
		return "The agent collected the approval"
	case approval.Ran:
		if s.Failed {
			return "The action ran, and reported an error"
		}
		return "The action ran"
	case desk.RanAnyway:
		return "The agent reported that it ran without permission"
	case approval.Cancelled, approval.Revoked:
		if s.By == nil {
			return "It was " + s.What
		}
	}
	return who + " " + s.What + " it"
}

type stepLook struct {
	tone Tone
	icon string
}

var stepLooks = map[string]stepLook{
	approval.Opened: {Neutral, "inbox"}, approval.Assigned: {Info, "person"}, approval.Edited: {Info, "edit"},
	approval.Approved: {Good, "check"}, approval.Rejected: {Bad, "cross"}, approval.Escalated: {Warn, "up"},
	approval.Expired: {Neutral, "clock"}, approval.Cancelled: {Neutral, "block"}, approval.Revoked: {Bad, "block"},
	approval.Appealed: {Info, "flag"}, approval.Claimed: {Neutral, "agent"}, approval.Ran: {Neutral, "terminal"},
	approval.TookEffect: {Warn, "person"}, approval.SentBack: {Info, "question"}, desk.RanAnyway: {Bad, "warning"},
}

func lookOf(what string) stepLook { return cmp.Or(stepLooks[what], stepLook{Warn, "lock"}) }

func lookOfStep(s approval.Step) stepLook {
	if s.What == approval.Rejected && s.ReasonCode == approval.NeedsInformation {
		return lookOf(approval.SentBack)
	}
	return lookOf(s.What)
}

// mayYetRun reports whether news of an approved action is worth waiting for.
func mayYetRun(r approval.Request, now time.Time) bool {
	fate := r.Fate(now)
	return fate.Outcome == approval.Approved && !fate.Ran && now.Before(r.ClaimBy.Time)
}

// runStatus says whether the action has run.
func (p *RequestPage) runStatus() string {
	switch {
	case p.ChangeMade():
		return "Yes. The change was made."
	case p.Control != nil && p.Status != approval.Pending:
		return "No. Nothing was changed."
	case p.RanAnyway != nil:
		return "Yes, without permission. The agent reported that it ran."
	case p.Appeal != nil:
		return "That rests with the appeal. " + runStatusOf(p.Appeal.Fate(p.Now))
	case p.Repeat != nil:
		return "That rests with the agent’s new request. " + runStatusOf(p.Repeat.Fate(p.Now))
	case p.ClaimedAt.IsZero() && !p.Revoked && slices.ContainsFunc(p.Refusals, isBlockedClaim):
		return "No. It was blocked when the agent came to collect the approval."
	}
	return runStatusOf(p.Fate(p.Now))
}

func isBlockedClaim(r desk.Refusal) bool {
	return r.What == "claim" && r.Code == approval.ErrBlocked.Code
}

func runStatusOf(fate approval.Fate) string {
	switch {
	case fate.Outcome == approval.Pending:
		return "Not yet: the request is still pending."
	case fate.InDoubt:
		return "Unknown. It may have run in the history that a restore or a rollback lost."
	case fate.Outcome == approval.Revoked:
		return "No. The approval was revoked before the agent collected it."
	case fate.Outcome != approval.Approved:
		return "No. The agent was not given permission."
	case fate.Failed:
		return "Yes, and the agent reported an error."
	case fate.Ran:
		return "Yes. The agent reported that it ran."
	case fate.Claimed:
		return "The agent has collected the approval, and has not reported a result."
	case fate.Lapsed:
		return "No. The agent did not collect the approval in time."
	}
	return "Not yet. The agent has not collected the approval."
}

func approverNames(ctx context.Context, need approval.Need) string {
	names := make([]string, len(need.ApprovedBy))
	for i, who := range need.ApprovedBy {
		names[i] = whoIs(ctx, &who, "you")
	}
	return strings.Join(names, ", ")
}

func howSigned(s approval.Step) string {
	if s.Passkey == nil {
		return ""
	}
	return ", signed with a passkey"
}

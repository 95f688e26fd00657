package approval

import (
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/list"
)

// HastyUnder is how soon after opening the page a ballot is Hasty.
const HastyUnder = 10 * time.Second

// The marks of a ballot, beside audit.StandingApproval and audit.Passkey.
const (
	Hasty           = "hasty"
	OverFailedCheck = "approved_over_failed_check"
)

// StandingGiven marks a request that gave a standing approval. One ballot's offer of one may not be enough.
const StandingGiven = "standing_given"

// The marks by which requests are found: for what their evidence shows, and for how someone voted.
var (
	EvidenceMarks = []string{audit.CheckFailed, audit.CheckUnknown, audit.LimitExceeded}
	BallotMarks   = []string{OverFailedCheck, Hasty, audit.StandingApproval, audit.Passkey}
)

// Marks returns those of EvidenceMarks that apply.
func (b Brief) Marks() []string {
	return those(EvidenceMarks, len(b.Failed) > 0, len(b.Unknown) > 0, len(b.Over) > 0)
}

// Marks returns those of BallotMarks that apply.
func (s Step) Marks() []string {
	hasty := s.PageOpenMillis > 0 && s.PageOpenMillis < HastyUnder.Milliseconds()
	return those(BallotMarks, s.What == Approved && s.SawFailedCheck(), hasty, s.Standing != nil, s.Passkey != nil)
}

// SawFailedCheck reports whether a ballot was cast on evidence in which a check failed.
func (s Step) SawFailedCheck() bool {
	return slices.ContainsFunc(s.Warnings, func(warning string) bool { return strings.HasPrefix(warning, audit.CheckFailed+": ") })
}

func those(names []string, applies ...bool) (found []string) {
	for i, name := range names {
		if applies[i] {
			found = append(found, name)
		}
	}
	return found
}

// MarkTerms returns the terms by which lists find the request for its marks.
func (r Request) MarkTerms() (terms []string) {
	for _, mark := range r.Brief.Marks() {
		terms = append(terms, MarkTerm(mark, ""))
	}
	if r.Standing != nil {
		terms = append(terms, MarkTerm(StandingGiven, ""))
	}
	for _, step := range r.History {
		if !step.IsBallot() {
			continue
		}
		for _, mark := range step.Marks() {
			terms = list.Union(terms, MarkTerm(mark, ""), MarkTerm(mark, step.By.ID))
		}
	}
	return terms
}

// MarkTerm is the term of a mark: of one reviewer's ballots or, without one, of anybody's.
func MarkTerm(mark, reviewer string) string {
	return strings.TrimSpace("mark:" + mark + " " + reviewer)
}

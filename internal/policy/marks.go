package policy

import (
	"slices"

	"github.com/countersign-desk/countersign/internal/audit"
)

// Marks says what checks, limits and observing had to do with the verdict.
func (v Verdict) Marks() (marks []string) {
	mark := func(name string, applies bool) {
		if applies {
			marks = append(marks, name)
		}
	}
	came := func(result Result) bool {
		return slices.ContainsFunc(v.outcomes, func(o outcome) bool { return o.result == result })
	}
	exceeded := slices.ContainsFunc(v.Charges, func(c Charge) bool { return c.Exceeded })
	mark(audit.ChecksPassed, came(Pass) && !came(Fail) && !came(Unknown))
	mark(audit.CheckFailed, came(Fail))
	mark(audit.CheckUnknown, came(Unknown))
	mark(audit.Waived, v.Waived && v.Decision.Permits() && v.WouldHave == "")
	mark(audit.WithinLimit, len(v.Charges) > 0 && !exceeded)
	mark(audit.LimitExceeded, exceeded)
	mark(audit.Observed, v.WouldHave != "")
	return marks
}

// FailedChecks returns the labels of the checks that failed.
func (v Verdict) FailedChecks() (labels []string) {
	for _, o := range v.outcomes {
		if o.result == Fail {
			labels = append(labels, o.label)
		}
	}
	return labels
}

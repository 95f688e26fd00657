package audit

import "slices"

// A mark says what else than a plain rule had a part in a decision. Only our own entries have any.
const (
	ChecksPassed     = "checks_passed" // at least one check applied, and all passed
	CheckFailed      = "check_failed"
	CheckUnknown     = "check_unknown"
	Waived           = "waived" // allowed without a reviewer, because its checks passed
	WithinLimit      = "within_limit"
	LimitExceeded    = "limit_exceeded"
	StandingApproval = "standing_approval" // a call that one covered, or a ballot that gave one
	Observed         = "observed"          // allowed, where policy would have held or blocked it
	AtClaim          = "at_claim"          // approved, and then blocked when the agent claimed it
	AsEdited         = "as_edited"         // what the agent claimed, where a reviewer had changed what it asked
	Passkey          = "passkey"           // a ballot that its reviewer signed
)

// CallMarks lists the marks that a call can have.
var CallMarks = []string{ChecksPassed, CheckFailed, CheckUnknown, Waived, WithinLimit, LimitExceeded, StandingApproval, Observed, AtClaim, AsEdited}

// Marks lists them all.
var Marks = append(slices.Clip(CallMarks), Passkey)

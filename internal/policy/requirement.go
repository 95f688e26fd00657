package policy

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Requirement is what one matching require_approval rule asks of the desk, with its defaults filled in.
type Requirement struct {
	Rule          string   `json:"rule"`
	Role          string   `json:"role"`
	Approvals     int      `json:"approvals"`
	ExpiresIn     Duration `json:"expires_in"`
	ClaimWithin   Duration `json:"claim_within"`
	Guidance      string   `json:"guidance,omitempty"`
	Reason        string   `json:"reason,omitempty"`
	ReasonCodes   []string `json:"reason_codes,omitempty"`
	EscalateTo    string   `json:"escalate_to,omitempty"`
	EscalateAfter Duration `json:"escalate_after,omitzero"`
	Editable      []string `json:"editable,omitempty"` // JSON pointers into the arguments
	FreshLogin    Duration `json:"fresh_login,omitzero"`
	Passkey       bool     `json:"passkey,omitzero"`
	Override      bool     `json:"override,omitzero"`

	Limit    bool           `json:"limit,omitzero"`          // the rule is a limit that the call would pass
	Failed   []string       `json:"failed_checks,omitempty"` // the labels of the rule's checks that the call fails
	Standing *StandingTerms `json:"standing,omitzero"`
}

// DefaultRequirement is the requirement of a rule that sets nothing.
func DefaultRequirement(rule, reason string) Requirement {
	return Requirement{
		Rule:        rule,
		Role:        "reviewer",
		Approvals:   1,
		ExpiresIn:   Duration(30 * time.Minute),
		ClaimWithin: Duration(15 * time.Minute),
		Reason:      reason,
		ReasonCodes: []string{"as_requested", "within_policy", "not_requested", "against_policy", "wrong_details", "not_enough_evidence", "other"},
	}
}

// Duration is a length of time, written as in a policy file: 90s, 30m, 1h30m, 7d.
type Duration time.Duration

const (
	day         = 24 * time.Hour
	maxDuration = 365 * day
)

func (d Duration) String() string {
	span := time.Duration(d)
	switch {
	case span == 0 || span%time.Minute != 0:
		return span.String()
	case span%day == 0:
		return fmt.Sprintf("%dd", span/day)
	case span%time.Hour == 0:
		return fmt.Sprintf("%dh", span/time.Hour)
	}
	return strings.TrimSuffix(span.String(), "0s")
}

// MarshalText writes the duration as a policy file would.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration of at most a year.
func (d *Duration) UnmarshalText(text []byte) error {
	span, err := time.ParseDuration(string(text))
	if count, isDays := strings.CutSuffix(string(text), "d"); isDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		span = time.Duration(days) * day
	}
	if err != nil || span < 0 || span > maxDuration {
		return fmt.Errorf("%.64q is not a duration; write it like 90s, 30m, 1h or 7d, up to 365d", text)
	}
	*d = Duration(span)
	return nil
}

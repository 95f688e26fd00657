// Package policy compiles a policy file and judges gate calls by it. It has no
// database, network or clock.
//
// Compile reads the file, ParseCall checks what an agent sent, and Evaluate
// gives the Verdict. Policy sees input unmasked; Mask, MaskText and
// Store give the only forms of it that may be stored.
package policy

import (
	"regexp"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/mask"
)

// Policy is a compiled policy file. It is safe for concurrent use.
type Policy struct {
	fallback    effect // for a tool call that matches no rule
	sources     table[audit.Level]
	channels    table[audit.Level]
	recipients  table[audit.Level]
	outputs     table[output]
	agents      map[string]callee
	extractors  []extractor
	rules       []*rule
	facts       []*factSource
	limits      []*limitRule
	observation Observation
	tests       []*test
	unfit       Problems // to be published
	mask.Masker
}

// RuleCount is the number of rules in the file.
func (p *Policy) RuleCount() int { return len(p.rules) }

// effect is what a rule asks for. The greater one wins.
type effect int

const (
	allow effect = iota
	warn
	redact
	confirm
	requireApproval
	block
)

var effectNames = []string{"allow", "warn", "redact", "confirm", "require_approval", "block"}

func (e effect) decision() audit.Decision {
	return [...]audit.Decision{audit.Allow, audit.Allow, audit.Redact, audit.Confirm, audit.RequireApproval, audit.Block}[e]
}

// asks reports whether the effect puts a question to someone.
func (e effect) asks() bool { return e == confirm || e == requireApproval }

// settles reports whether a rule with the effect takes the place of the default.
// One that only flags or redacts says nothing on whether the call may run.
func (e effect) settles() bool { return e != warn && e != redact }

type rule struct {
	id          string
	hooks       []audit.Hook
	when        *expression // nil always matches
	effect      effect
	reason      string
	requirement Requirement
	paths       [][]string
	patterns    []*regexp.Regexp
	replacement string

	title    *expression
	checks   []*check
	waivable bool          // allow_when_checks_pass
	same     []*expression // of standing
	place    Problem
}

// output says where a tool sends data.
type output struct {
	channel   string
	recipient *expression // nil when the channel alone decides
}

// callee is an agent that others may delegate to.
type callee struct {
	ceiling audit.Level
	callers []glob
}

// The built-in rules, as rules_evaluated names them.
const (
	RuleDefault          = "default"
	RuleNoWriteDown      = "no_write_down"
	RuleChannel          = "channel_classification"
	RuleRecipient        = "recipient_classification"
	RuleContext          = "context_classification"
	RuleResponse         = "tool_response_classification"
	RuleTaintEscalation  = "taint_escalation"
	RuleCeiling          = "delegation_ceiling_check"
	RuleAllowlist        = "delegation_allowlist"
	RuleDepth            = "delegation_depth"
	RuleSecretAccess     = "secret_access"
	RuleSessionReset     = "session_reset"
	RuleStopSwitch       = "stop_switch"
	RuleApprovalOutdated = "approval_outdated" // at a claim: policy now asks for more than was approved
	RuleRejected         = "recently_rejected"
	RulePendingLimit     = "pending_limit"
	RuleCalleeLimit      = "delegation_limit"
)

// GateRules are the built-in rules that the gate applies itself, after policy.
var GateRules = []string{RuleStopSwitch, RuleRejected, RulePendingLimit, RuleCalleeLimit, RuleApprovalOutdated}

var builtinRules = append([]string{
	RuleDefault, RuleNoWriteDown, RuleChannel, RuleRecipient, RuleContext, RuleResponse,
	RuleTaintEscalation, RuleCeiling, RuleAllowlist, RuleDepth, RuleSecretAccess, RuleSessionReset,
}, GateRules...)

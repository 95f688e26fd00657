package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
)

const (
	maxApprovals       = 20
	defaultReplacement = "[REDACTED]"
)

func (r *reader) rules(node ast.Node) (rules []*rule) {
	for _, item := range r.items(node) {
		rules = append(rules, r.oneRule(item))
	}
	r.rule = ""
	return rules
}

// peekID finds a rule's id first, so that problems above that line can name it too.
func (r *reader) peekID(node ast.Node) (id string) {
	quiet := reader{anchors: r.anchors}
	quiet.pairs(node, func(name string, _, value ast.Node) {
		if name == "id" {
			id = quiet.text(value)
		}
	})
	return id
}

func (r *reader) oneRule(node ast.Node) *rule {
	ru, known := r.startRule(node, ruleEnv())
	known["effect"] = func(n ast.Node) { ru.effect = scalar(r, n, parseEffect) }
	asking := r.approvalFields(&ru.requirement)
	asking["title"] = func(n ast.Node) { ru.title = r.title(n) }
	asking["checks"] = func(n ast.Node) { ru.checks = r.checks(n) }
	asking["allow_when_checks_pass"] = func(n ast.Node) { ru.waivable = scalar(r, n, parseBool) }
	asking["standing"] = func(n ast.Node) { r.standing(n, ru) }
	r.finishRule(node, ru, known, map[effect]fields{requireApproval: asking, redact: r.redactFields(ru)}, "id", "effect")
	if ru.reason == "" {
		verb := [...]string{"allows this", "allows this and flags it", "redacts part of this", "asks for confirmation", "requires approval", "blocks this"}[ru.effect]
		ru.reason = fmt.Sprintf("Rule %s %s.", ru.id, verb)
	}
	ru.requirement.Reason = ru.reason
	return ru
}

// startRule returns a rule with its defaults, and how to read the keys that rules and limits share.
func (r *reader) startRule(node ast.Node, env *cel.Env) (*rule, fields) {
	r.rule = r.peekID(node)
	ru := &rule{
		hooks:       []audit.Hook{audit.PreToolCall, audit.MCPToolCall},
		requirement: DefaultRequirement(r.rule, ""),
		replacement: defaultReplacement,
		place:       r.place(node),
	}
	return ru, fields{
		"id":     func(n ast.Node) { ru.id = scalar(r, n, parseName) },
		"hooks":  func(n ast.Node) { ru.hooks = list(r, n, audit.ParseHook) },
		"when":   func(n ast.Node) { ru.when = r.expression(n, env, true) },
		"reason": func(n ast.Node) { ru.reason = strings.TrimSpace(r.text(n)) },
	}
}

// finishRule reads the known keys, and those that go only with one effect.
func (r *reader) finishRule(node ast.Node, ru *rule, known fields, only map[effect]fields, required ...string) {
	for _, more := range only {
		maps.Copy(known, more)
	}
	before := len(r.problems)
	seen := r.object(node, known, required...)
	wellFormed := len(r.problems) == before
	switch {
	case ru.id == RuleApprovalOutdated: // the first release could publish it
		r.findUnfit(node, "this id belongs to a built-in rule")
	case slices.Contains(builtinRules, ru.id):
		r.fail(node, "this id belongs to a built-in rule")
	case r.ids[ru.id] && ru.id != "":
		r.fail(node, "another rule has this id")
	}
	if r.ids[ru.id] = true; !wellFormed {
		return
	}
	for e, more := range only {
		for name := range more {
			if key := seen[name]; key != nil && e != ru.effect && (e != requireApproval || !ru.effect.asks()) {
				r.fail(key, "%s needs effect: %s", name, effectNames[e])
			}
		}
	}
	if err := cmp.Or(ru.check(), ru.checkStanding()); err != nil {
		r.fail(node, "%v", err)
	}
}

func (r *reader) title(node ast.Node) *expression {
	before := len(r.problems)
	title := r.expression(node, ruleEnv(), false)
	if len(r.problems) > before {
		r.problems[before].Message += `; a title is an expression, so its words go in quotes: '"Refund order " + args.id'`
	}
	return title
}

// check refuses a rule that could never do what it says.
func (ru *rule) check() error {
	needs := ru.requirement
	switch {
	case len(ru.hooks) == 0:
		return errors.New("hooks is empty, so the rule would never apply")
	case ru.effect == redact && len(ru.paths)+len(ru.patterns) == 0:
		return errors.New("effect: redact needs paths or patterns")
	case ru.waivable && len(ru.checks) == 0:
		return errors.New("allow_when_checks_pass needs checks")
	case needs.EscalateAfter > 0 && needs.EscalateTo == "":
		return errors.New("escalate_after needs escalate_to")
	case needs.EscalateAfter >= needs.ExpiresIn:
		return fmt.Errorf("escalate_after must be shorter than expires_in (%s)", needs.ExpiresIn)
	case ru.when == nil:
		return nil
	}
	for _, name := range ru.when.hooks {
		if !slices.Contains(ru.hooks, audit.Hook(name)) {
			return fmt.Errorf("the condition tests for the hook %.64q, but the rule applies only to %v; list its hooks under hooks", name, ru.hooks)
		}
	}
	return nil
}

func (r *reader) approvalFields(needs *Requirement) fields {
	return fields{
		"role":           func(n ast.Node) { needs.Role = scalar(r, n, parseRole) },
		"approvals":      func(n ast.Node) { needs.Approvals = scalar(r, n, parseApprovals) },
		"expires_in":     func(n ast.Node) { needs.ExpiresIn = scalar(r, n, parseDuration) },
		"claim_within":   func(n ast.Node) { needs.ClaimWithin = scalar(r, n, parseDuration) },
		"guidance":       func(n ast.Node) { needs.Guidance = strings.TrimSpace(r.text(n)) },
		"reason_codes":   func(n ast.Node) { needs.ReasonCodes = list(r, n, parseName) },
		"escalate_to":    func(n ast.Node) { needs.EscalateTo = scalar(r, n, parseRole) },
		"escalate_after": func(n ast.Node) { needs.EscalateAfter = scalar(r, n, parseDuration) },
		"editable":       func(n ast.Node) { needs.Editable = list(r, n, parsePointer) },
		"fresh_login":    func(n ast.Node) { needs.FreshLogin = scalar(r, n, parseDuration) },
		"passkey":        func(n ast.Node) { needs.Passkey = scalar(r, n, parseBool) },
		"override":       func(n ast.Node) { needs.Override = scalar(r, n, parseBool) },
	}
}

func (r *reader) redactFields(ru *rule) fields {
	return fields{
		"paths": func(n ast.Node) {
			for _, pointer := range list(r, n, parsePointer) {
				ru.paths = append(ru.paths, slices.Collect(jsontext.Pointer(pointer).Tokens()))
			}
		},
		"patterns":    func(n ast.Node) { ru.patterns = list(r, n, parsePattern) },
		"replacement": func(n ast.Node) { ru.replacement = scalar(r, n, parseName) },
	}
}

func parseApprovals(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxApprovals {
		return 0, fmt.Errorf("approvals must be a whole number from 1 to %d", maxApprovals)
	}
	return n, nil
}

func parseDuration(text string) (d Duration, err error) {
	if err = d.UnmarshalText([]byte(strings.ToLower(text))); err == nil && d == 0 {
		err = errors.New("a duration must be more than zero")
	}
	return d, err
}

func parseBool(text string) (bool, error) {
	if text = strings.ToLower(text); text != "true" && text != "false" {
		return false, fmt.Errorf("%.64q is neither true nor false", text)
	}
	return text == "true", nil
}

func parseRole(text string) (string, error) {
	role, valid := identity.RoleName(text)
	if !valid {
		return "", fmt.Errorf("nobody can be granted the role %.64q; a role is one word, such as senior", text)
	}
	return parseName(role)
}

func parsePointer(text string) (string, error) {
	if !jsontext.Pointer(text).IsValid() {
		return "", fmt.Errorf("%.64q is not a JSON pointer; write it like /amount or /card/number", text)
	}
	return text, nil
}

func parsePattern(text string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(text)
	if err == nil && pattern.MatchString("") {
		err = fmt.Errorf("the pattern %.64q matches empty text", text)
	}
	return pattern, err
}

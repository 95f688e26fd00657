package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
)

// ChangedRule is a rule that the first release read otherwise.
type ChangedRule struct {
	Rule    string `json:"rule"`
	Change  string `json:"change"`            // in words
	Restore string `json:"restore,omitempty"` // the YAML of a rule that brings the old meaning back; "" when none is wanted
}

// ChangedRules returns the rules that decide some call otherwise than in the first release.
func (p *Policy) ChangedRules() (changed []ChangedRule) {
	for _, ru := range p.rules {
		if hooks := p.hooksOnceOpenedBy(ru); len(hooks) > 0 {
			change := fmt.Sprintf("A %s rule no longer lets through what the default holds or blocks.", effectNames[ru.effect])
			changed = append(changed, ChangedRule{ru.id, change, p.allowRuleFor(ru, hooks)})
		}
		if ru.when != nil && ru.when.needsServer && !slices.Equal(ru.hooks, []audit.Hook{audit.MCPToolCall}) {
			changed = append(changed, ChangedRule{Rule: ru.id, Change: "Outside MCP, input.server is now empty. It used to make the rule fail, and so block the call."})
		}
	}
	return changed
}

// hooksOnceOpenedBy returns the hooks at which the rule took the place of a stricter default.
func (p *Policy) hooksOnceOpenedBy(ru *rule) (hooks []string) {
	for _, hook := range ru.hooks {
		fallback, _, _ := p.fallbackAt(hook)
		settledAnyway := slices.ContainsFunc(p.rules, func(other *rule) bool {
			return other.effect.settles() && slices.Contains(other.hooks, hook) &&
				(other.when == nil || ru.when != nil && other.when.source == ru.when.source)
		})
		if !ru.effect.settles() && fallback > redact && !settledAnyway {
			hooks = append(hooks, string(hook))
		}
	}
	return hooks
}

func (p *Policy) allowRuleFor(ru *rule, hooks []string) string {
	id := "allow-" + cut(ru.id, audit.MaxIDBytes/2)
	for slices.ContainsFunc(p.rules, func(other *rule) bool { return other.id == id }) {
		id += "-too"
	}
	when := ""
	if ru.when != nil {
		when = ", when: " + quoteYAML(strings.TrimSpace(ru.when.source))
	}
	return fmt.Sprintf("- {id: %s, hooks: [%s]%s, effect: allow}", quoteYAML(id), strings.Join(hooks, ", "), when)
}

func quoteYAML(text string) string {
	if checkVisible(text) != nil {
		return strconv.Quote(text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

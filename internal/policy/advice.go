package policy

import "slices"

// Unused returns the rules and limits whose condition names tools, and the facts, that none of these tools could meet.
// A misspelt name is the usual cause.
func (p *Policy) Unused(tools []string) (rules, facts []string) {
	for _, ru := range p.rulesAndLimits() {
		mayMeet := func(tool string) bool { return ru.when.glance(&outline{tool: tool}) != no }
		if ru.when != nil && !mayMeet("") && !slices.ContainsFunc(tools, mayMeet) {
			rules = append(rules, ru.id)
		}
	}
	for _, source := range p.facts {
		if !slices.ContainsFunc(tools, source.comesFrom) {
			facts = append(facts, source.name)
		}
	}
	return rules, facts
}

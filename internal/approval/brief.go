package approval

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/jsontree"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/recent"
)

// Brief is what a request keeps of its evidence, for lists and for the rules.
type Brief struct {
	Title   string   `json:"title,omitempty"`
	Stakes  []Stake  `json:"stakes,omitempty"`  // where there is no title
	Failed  []string `json:"failed,omitempty"`  // the labels of the checks that failed
	Unknown []string `json:"unknown,omitempty"` // and of those that could not be made
	Suspect []string `json:"suspect,omitempty"` // the paths of the values that look injected
	Over    []string `json:"over,omitempty"`    // the limits that it exceeds
	Passed  bool     `json:"passed,omitzero"`   // it has checks, and all of them passed

	ListsFrom canon.Time `json:"lists_from,omitzero"` // when the first of the session's requests that the evidence lists was opened
}

// Stake is one of the arguments that say most about an action. A long value is shortened.
type Stake struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

const (
	maxStakes     = 3
	maxBriefBytes = 200 // of each text
)

// Brief sums the evidence up.
func (e Evidence) Brief() Brief {
	b := Brief{Title: shorten(e.Title, maxBriefBytes)}
	if b.Title == "" && e.Action != nil {
		b.Stakes = StakesOf(e.Action.Arguments())
	}
	if listed := e.Session.Requests; len(listed) > 0 {
		b.ListsFrom = listed[0].RequestedAt
	}
	for _, check := range e.Checks {
		switch check.Result {
		case policy.Fail:
			b.Failed = append(b.Failed, shorten(check.Label, maxBriefBytes))
		case policy.Unknown:
			b.Unknown = append(b.Unknown, shorten(check.Label, maxBriefBytes))
		}
	}
	b.Passed = len(e.Checks) > 0 && len(b.Failed)+len(b.Unknown) == 0
	for _, limit := range e.Limits {
		if limit.Exceeded {
			b.Over = append(b.Over, limit.ID)
		}
	}
	for _, origin := range e.Origins {
		if origin.Suspect {
			b.Suspect = list.Union(b.Suspect, shorten(origin.Path, maxBriefBytes))
		}
	}
	return b
}

// Rejection is the comment of a rejection that has none of its own. It is empty unless a check failed.
func (b Brief) Rejection() string {
	var sentences []string
	say := func(one, many string, about []string) {
		if len(about) > 1 {
			one = many
		}
		if len(about) > 0 {
			sentences = append(sentences, one+": "+strings.Join(about, "; ")+".")
		}
	}
	say("This check failed", "These checks failed", b.Failed)
	say("This limit is exceeded", "These limits are exceeded", b.Over)
	return shorten(strings.Join(sentences, " "), MaxCommentBytes/2)
}

// warnings names what the evidence warns of, as a ballot records it.
func (b Brief) warnings() (warnings []string) {
	add := func(kind string, about []string) {
		for _, subject := range about {
			warnings = append(warnings, kind+": "+subject)
		}
	}
	add("check_failed", b.Failed)
	add("check_unknown", b.Unknown)
	add("limit_exceeded", b.Over)
	add("suspect_value", b.Suspect)
	return warnings
}

// stakeNames is what arguments are called, those that say most first.
var stakeNames = []*regexp.Regexp{
	regexp.MustCompile(`(?i)^(command|cmd|script|sql|query|statement|url|pattern)$|path$|^file(name)?$`),
	regexp.MustCompile(`(?i)(amount|price|quantity)$|^(total|sum|value)$`),
	regexp.MustCompile(`(?i)^(to|recipients?|payee|iban|target_channel|secret_name|callee_agent_id)$|account`),
	regexp.MustCompile(`(_id|Id|^id)$`),
	regexp.MustCompile(``),
}

// prose is the arguments that explain an action or carry its bulk.
var prose = regexp.MustCompile(`(?i)^(description|content|body|text|thought|(old|new)_?(str|string|text))$`)

// argumentName is what those patterns make of a name.
type argumentName struct {
	rank   int
	amount bool
}

// argumentNames saves the matching, since a page meets the same few names many times.
var argumentNames = recent.Map[string, argumentName]{Budget: 64 << 10}

func nameOf(name string) argumentName {
	n, known := argumentNames.Get(name)
	if known {
		return n
	}
	n = argumentName{len(stakeNames), stakeNames[1].MatchString(name)}
	if !prose.MatchString(name) {
		n.rank = slices.IndexFunc(stakeNames, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
	}
	if len(name) <= maxBriefBytes {
		argumentNames.Put(name, n, len(name)+32)
	}
	return n
}

// StakesOf picks the arguments that say most: the command, the path, the amount.
func StakesOf(arguments jsontree.Value) (stakes []Stake) {
	stakes = candidateStakes(arguments)
	ranks := make(map[string]int, 8)
	for _, s := range stakes {
		ranks[s.Name] = nameOf(s.Name).rank
	}
	slices.SortStableFunc(stakes, func(a, b Stake) int { return cmp.Compare(ranks[a.Name], ranks[b.Name]) })
	if len(stakes) > 0 && ranks[stakes[0].Name] == 0 {
		stakes = slices.DeleteFunc(stakes, func(s Stake) bool { return ranks[s.Name] > 2 }) // a command or a path speaks for itself
	}
	return stakes[:min(len(stakes), maxStakes)]
}

// candidateStakes returns the plain arguments, the length of each list, and the amounts that lie deeper.
func candidateStakes(arguments jsontree.Value) (stakes []Stake) {
	const mostRead = 200
	currency, _ := arguments.Member("currency")
	isAmount := func(v jsontree.Value) bool { return v.Text != "" && nameOf(v.Name).amount }
	add := func(name, value string) {
		stakes = append(stakes, Stake{shorten(name, maxBriefBytes), shorten(value, maxBriefBytes)})
	}
	for _, member := range arguments.Members[:min(len(arguments.Members), mostRead)] {
		switch {
		case isAmount(member):
			add(member.Name, strings.TrimSpace(member.Text+" "+currency.Text))
		case member.Text != "" && member.Name != "currency":
			add(member.Name, member.Text)
		case member.Kind == '[' && len(member.Members) == 1 && member.Members[0].IsScalar():
			add(member.Name, member.Members[0].Text)
		case member.Kind == '[':
			add(member.Name, "×"+strconv.Itoa(len(member.Members)))
		}
		var name string
		var amounts []string
		for inner := range member.All() {
			if member.Members != nil && isAmount(inner) && cmp.Or(name, inner.Name) == inner.Name {
				name, amounts = inner.Name, append(amounts, inner.Text)
			}
		}
		if amounts != nil {
			add(name, strings.Join(amounts, " + "))
		}
	}
	return stakes
}

// shorten returns text, or its start and an ellipsis if it is longer than limit bytes.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

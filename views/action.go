package views

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/jsontree"
	"github.com/countersign-desk/countersign/internal/shell"
)

// actionView is an action with where its values came from.
type actionView struct {
	approval.ShownAction
	arguments  jsontree.Value
	rest       jsontree.Value // of its input, beside the arguments and the tool's name
	origins    []approval.Origin
	unsearched approval.Unsearched

	commandSteps, toolSteps []shell.Step // at most one is set
}

func newActionView(e approval.Evidence) actionView {
	a := actionView{ShownAction: *e.Action, arguments: e.Action.Arguments(), origins: e.Origins, unsearched: e.Session.Unsearched}
	if !a.Hook.CallsTool() {
		return a
	}
	if steps, isCommand := a.steps(); isCommand {
		a.commandSteps = steps
	} else {
		a.toolSteps = steps
	}
	a.rest = jsontree.Parse(a.Input)
	if a.rest.IsScalar() { // too large for fields, so it is all shown as text
		a.arguments, a.rest = a.rest, jsontree.Value{}
	}
	a.rest.Members = slices.DeleteFunc(a.rest.Members, func(m jsontree.Value) bool {
		return m.Name == "arguments" || m.Name == "tool_name" && m.Text == a.Name
	})
	return a
}

// values is the strings and numbers of the action that are worth pointing out in a lookup.
func (a actionView) values() map[string]bool {
	values := map[string]bool{}
	for v := range a.arguments.All() {
		if len(v.Text) > 2 && len(v.Text) <= 80 && (v.Kind == '"' || v.Kind == '0') {
			values[v.Text] = true
		}
	}
	return values
}

// originAt returns the origin of the whole value at path. It is zero if that was not looked for.
func (a actionView) originAt(path string) approval.Origin {
	for _, o := range a.origins {
		if o.Path == path && o.Part == "" {
			return o
		}
	}
	return approval.Origin{}
}

// originsIn returns those of the values at and under path.
func (a actionView) originsIn(path string) []approval.Origin {
	var origins []approval.Origin
	for _, o := range a.origins {
		if rest, under := strings.CutPrefix(o.Path, path); under && (rest == "" || rest[0] == '/') {
			origins = append(origins, o)
		}
	}
	return origins
}

func (a actionView) suspects() []approval.Origin {
	return slices.DeleteFunc(slices.Clone(a.origins), func(o approval.Origin) bool { return !o.Suspect })
}

// originNote is where some values came from, in words.
type originNote struct {
	of    []string // which of them, if they do not all have this note
	words string
	class string
}

// notesOn words the origins at and under path, each wording once.
func (a actionView) notesOn(path string) (notes []originNote) {
	for _, o := range a.originsIn(path) {
		if isAboutList(o) || o.Short {
			continue
		}
		note, name := a.note(o), o.Path[strings.LastIndex(o.Path, "/")+1:]
		if o.Part != "" {
			note.words = o.Part + " " + note.words
		}
		at := slices.IndexFunc(notes, func(have originNote) bool { return have.words == note.words })
		if at < 0 {
			at, notes = len(notes), append(notes, note)
		}
		if o.Path != path && o.Part == "" {
			notes[at].of = append(notes[at].of, name)
		}
	}
	if len(notes) == 1 && !slices.ContainsFunc(a.originsIn(path), func(o approval.Origin) bool { return o.Short }) {
		notes[0].of = nil
	}
	return notes
}

// notesOnChange is the notes on a value that stands beside the one that it replaces.
func (a actionView) notesOnChange(o approval.Origin) []originNote {
	note := originNote{words: "differs from " + o.Differs.Name, class: "seen"}
	if !o.Short {
		origin := a.note(o)
		note = originNote{words: origin.words + "; " + note.words, class: origin.class}
	}
	return []originNote{note}
}

// notesOnClaim is the notes on the agent's description of what it does.
func (a actionView) notesOnClaim(path string) []originNote {
	sourced := slices.DeleteFunc(a.notesOn(path), func(n originNote) bool { return n.class == "unseen" })
	return append([]originNote{{words: "the agent’s own claim", class: "unseen"}}, sourced...)
}

// isAboutList reports whether o says only that a list differs. Its items have origins of their own.
func isAboutList(o approval.Origin) bool {
	return o.From == nil && o.Differs != nil && o.Differs.Value.Kind() == '['
}

// notesOnRows returns the notes on a table's first row, and whether every row has the same.
func (a actionView) notesOnRows(table argument) (notes []originNote, alike bool) {
	notes = a.notesOn(table.PathTo(0, table.path))
	for row := range table.Members {
		if !reflect.DeepEqual(a.notesOn(table.PathTo(row, table.path)), notes) {
			return nil, false
		}
	}
	return notes, true
}

func (a actionView) note(o approval.Origin) originNote {
	switch {
	case o.OnlyInbound():
		return originNote{words: "only " + sourcesInWords(o.From), class: "inbound"}
	case o.From != nil:
		return originNote{words: sourcesInWords(o.From), class: "seen"}
	}
	note := originNote{words: "not found", class: "unseen"}
	if a.unsearched == (approval.Unsearched{}) {
		note.words = "not seen"
	}
	if o.UsedIn != "" {
		note.words += "; the agent first used it in " + o.UsedIn
	}
	return note
}

func sourcesInWords(sources []approval.Source) string {
	var names []string
	for _, s := range sources {
		switch {
		case s.Kind == approval.FromReviewer:
			return "typed by a reviewer"
		case s.Kind == approval.FromUser:
			names = append(names, "the user")
		case s.Kind == approval.FromAttachment:
			names = append(names, "the agent’s attachment “"+s.Name+"”")
		case s.Kind == approval.FromInbound:
			names = append(names, s.Name+" (inbound)")
		case s.InText:
			names = append(names, "text in "+s.Name)
		default:
			names = append(names, s.Name)
		}
	}
	return "from " + inAList(names)
}

// inAList joins "a, b and c".
func inAList(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// gaps says what the search could not cover, if that leaves a value unexplained.
func (a actionView) gaps() string {
	unexplained := func(o approval.Origin) bool { return o.From == nil && !o.Short && !isAboutList(o) || o.OnlyInbound() }
	if !slices.ContainsFunc(a.origins, unexplained) {
		return ""
	}
	var gaps []string
	if a.unsearched.Turns {
		gaps = append(gaps, "the missing turns")
	}
	if a.unsearched.Texts > 0 {
		gaps = append(gaps, Plural(a.unsearched.Texts, "response")+" (restricted, cut short or unreported)")
	}
	if a.unsearched.Older {
		gaps = append(gaps, "the session’s older calls")
	}
	return inAList(gaps)
}

// alarm says in a sentence why a value is suspect.
func (a actionView) alarm(o approval.Origin) string {
	name := strings.TrimPrefix(o.Path, "/")
	if o.Part != "" {
		name = o.Part
	}
	var findings []string
	if o.OnlyInbound() {
		findings = append(findings, "came only "+sourcesInWords(o.From))
	}
	if o.Differs != nil {
		findings = append(findings, "differs from "+o.Differs.Name)
	}
	return name + " " + inAList(findings) + "."
}

// The forms in which an argument is shown.
const (
	asValue = iota
	asPath
	asCommand
	asSQL
	asPatch
	asFile
	asDiff   // the new text of an edit, shown with the old
	asInDiff // the old text
)

var (
	pathNames    = []string{"file_path", "filePath", "notebook_path", "path"}
	oldTextNames = []string{"old_string", "old_str", "oldText", "oldString", "old_text"}
	newTextNames = []string{"new_string", "new_str", "newText", "newString", "new_text"}
	sqlStart     = regexp.MustCompile(`(?i)^\s*(select\s[\s\S]*\bfrom|with\s+(recursive\s+)?\w+\s+as|insert\s+into|update\s+\S+\s[\s\S]*\bset|delete\s+from|(create|alter|drop|truncate)\s+(table|index|view|schema|database|role|user|function|unique|or)|grant|revoke|begin;)\b`)
	patchStart   = regexp.MustCompile(`^(\*\*\* Begin Patch|diff --git |--- \S.*\n\+\+\+ )`)
)

// formOf chooses how to show one member of an object.
func formOf(member, object jsontree.Value) int {
	isText := func(names []string) bool {
		v, _ := object.Member(names...)
		return v.Kind == '"'
	}
	isFirstOf := func(names []string) bool {
		v, _ := object.Member(names...)
		return v.Name == member.Name
	}
	start := member.Text[:min(len(member.Text), 2000)]
	switch {
	case member.Kind != '"' || object.Kind != '{':
	case slices.Contains(newTextNames, member.Name) && isFirstOf(newTextNames) && isText(oldTextNames):
		return asDiff
	case slices.Contains(oldTextNames, member.Name) && isFirstOf(oldTextNames) && isText(newTextNames):
		return asInDiff
	case slices.Contains(pathNames, member.Name):
		return asPath
	case patchStart.MatchString(start):
		return asPatch
	case slices.Contains([]string{"content", "file_text", "new_source"}, member.Name) && isText(pathNames):
		return asFile
	case member.Name == "sql" || (member.Name == "query" || member.Name == "statement") && sqlStart.MatchString(start):
		return asSQL
	case member.Name == "command" || member.Name == "cmd" || member.Name == "script":
		return asCommand
	}
	return asValue
}

// argument is a member of an object, ready to show.
type argument struct {
	jsontree.Value
	path string
	form int
}

// argumentsOf lists an object's members in reading order: the path, the code, plain values, then lists.
func argumentsOf(object jsontree.Value, path string) []argument {
	all := make([]argument, len(object.Members))
	for i, member := range object.Members {
		all[i] = argument{member, object.PathTo(i, path), formOf(member, object)}
	}
	rank := func(a argument) int {
		switch {
		case object.Kind == '[' || a.form == asPath:
			return 0
		case a.form == asCommand || a.form == asSQL:
			return 1
		case a.form == asValue && fitsInLine(a.Value):
			return 2
		}
		return 3
	}
	slices.SortStableFunc(all, func(a, b argument) int { return rank(a) - rank(b) })
	return slices.DeleteFunc(all, func(a argument) bool { return a.form == asInDiff })
}

package shell

import (
	"embed"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
)

//go:embed programs/*.txt
var tableFiles embed.FS

// usage is what a program or a subcommand does. programs/README.md describes the notation.
type usage struct {
	meaning
	special     string // names the function that knows the rest
	options     map[string]*meaning
	subcommands map[string]*usage
}

// meaning is what a program does with its operands, or what an option does with its value.
type meaning struct {
	does  Effects
	roles []role
	marks mark
}

type mark uint16

const (
	markBuilds   mark = 1 << iota // runs the code in the working folder
	markChanges                   // writes in the working folder
	markLooks                     // reads the working folder
	markInert                     // no argument can make it do anything
	markFilter                    // prints some of its input's lines
	markWords                     // its options are words after one dash
	markFirst                     // its options stand before the subcommand only
	markDeep                      // folders are read or deleted with all that they hold
	markInPlace                   // what is read is written too
	markHarmless                  // cancels the program's own effects and roles
	markAttached                  // the option's value, if any, is in the same word
	markCopies                    // the last operand is written
	markBare                      // without operands it has none of its own effects
)

var markNames = map[string]mark{
	"builds": markBuilds, "changes": markChanges, "looks": markLooks, "inert": markInert, "filter": markFilter,
	"words": markWords, "first": markFirst, "deep": markDeep, "in-place": markInPlace, "harmless": markHarmless,
	"attached": markAttached, "copies": markCopies, "bare": markBare,
}

// rows holds the lines of the tables by program, so that a hook, which lives for one call, builds
// only the usages that it needs.
var rows = sync.OnceValue(func() map[string]func() *usage {
	lines := map[string][]string{}
	files, _ := tableFiles.ReadDir("programs")
	for _, file := range files {
		content, _ := tableFiles.ReadFile("programs/" + file.Name())
		for line := range strings.Lines(strings.ReplaceAll(string(content), "\n  ", " ")) {
			if end := strings.IndexAny(line, ">:"); end > 0 && line[0] != '#' {
				for name := range strings.FieldsSeq(line[:end]) {
					lines[name] = append(lines[name], line)
				}
			}
		}
	}
	usages := make(map[string]func() *usage, len(lines))
	for name, own := range lines {
		usages[name] = sync.OnceValue(func() *usage { return buildUsage(own) })
	}
	return usages
})

// lookUp finds a program, also under a name with a version, such as python3.12.
func lookUp(program string) *usage {
	program = strings.TrimSuffix(program, ".exe")
	for _, name := range []string{program, strings.TrimRight(program, "0123456789.-")} {
		if build := rows()[name]; build != nil {
			return build()
		}
	}
	return nil
}

func buildUsage(lines []string) *usage {
	root := &usage{}
	for _, line := range lines {
		clauses := strings.Split(strings.ReplaceAll(strings.TrimSpace(line)+";", ";", " ;"), ";")
		names, own, _ := strings.Cut(clauses[0], ": ")
		for _, u := range root.descend(strings.Split(names, ">")[1:]) {
			own, special, _ := strings.Cut(own, "@")
			u.meaning, u.special = parseMeaning(own), strings.TrimSpace(special)
			for _, clause := range clauses[1:] {
				spellings, text, _ := strings.Cut(clause, ": ")
				option := parseMeaning(text)
				for spelling := range strings.FieldsSeq(spellings) {
					u.options[spelling] = &option
				}
			}
		}
	}
	return root
}

// descend returns the usages at the end of a path of subcommands, making those that are missing.
func (u *usage) descend(levels []string) (found []*usage) {
	if u.options == nil {
		u.options, u.subcommands = map[string]*meaning{}, map[string]*usage{}
	}
	if len(levels) == 0 {
		return []*usage{u}
	}
	for name := range strings.FieldsSeq(levels[0]) {
		if u.subcommands[name] == nil {
			sub := &usage{meaning: u.meaning, options: map[string]*meaning{}, subcommands: map[string]*usage{}}
			if u.marks&markFirst == 0 {
				sub.options = maps.Clone(u.options)
			}
			u.subcommands[name] = sub
		}
		found = append(found, u.subcommands[name].descend(levels[1:])...)
	}
	return found
}

func parseMeaning(text string) (m meaning) {
	for token := range strings.FieldsSeq(text) {
		switch effect := ParseEffect(token[1:]); {
		case token[0] == '+' && effect != 0:
			m.does |= effect
		case markNames[token] != 0:
			m.marks |= markNames[token]
		case roles[token]:
			m.roles = append(m.roles, role(token))
		default:
			panic(fmt.Sprintf("shell: %q in the row %q means nothing", token, text)) // a test builds every row
		}
	}
	return m
}

// lazyPattern compiles a regular expression at its first use, which keeps the program quick to start.
func lazyPattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

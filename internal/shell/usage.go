package shell

import (
	"path"
	"slices"
	"strings"
)

// invocation is a command line, taken apart by its program's usage.
type invocation struct {
	name     string
	usage    *usage
	args     []word // all that follow the last subcommand
	operands []word
	options  []given
	does     Effects // of the options
	marks    mark
	state    *state
	runs     bool // an option has given it something to run
}

// given is an option on a command line.
type given struct {
	name  string
	role  role
	value word
}

// values returns the values of the options with one of the names.
func (c *invocation) values(names ...string) (found []word) {
	for _, option := range c.options {
		if slices.Contains(names, option.name) {
			found = append(found, option.value)
		}
	}
	return found
}

func (c *invocation) has(names ...string) bool { return c.values(names...) != nil }

// program reads a command that is no builtin.
func (r *reader) program(words []word, s *state) {
	first, args := words[0], words[1:]
	if !first.fixed() || strings.HasPrefix(first.text, "=") { // zsh looks up =name
		r.does(Hidden)
		return
	}
	folder, name := path.Split(first.text)
	name = strings.ToLower(name) // as some file systems do
	u := lookUp(name)
	if strings.HasPrefix(name, "mkfs.") {
		u = lookUp("mkfs")
	}
	switch {
	case folder != "" && !r.isProgramFolder(path.Clean(folder)):
		if u == nil || u.marks&markBuilds == 0 {
			r.runFile(first, args, s)
		} else {
			r.runFile(first, nil, s)
		}
		if u != nil { // ./gradlew is read as gradlew too
			r.invoke(name, u, args, s)
		}
		r.output = unknownWord
	case u == nil:
		r.unknownProgram(words, s)
	default:
		r.step.Program = name
		r.invoke(name, u, args, s)
	}
}

func (r *reader) unknownProgram(words []word, s *state) {
	r.does(UnknownProgram | taskEffects(path.Base(words[0].text)))
	for _, w := range words[1:] {
		r.mention(w, s)
		if !strings.ContainsAny(w.text, " /.") && !strings.HasPrefix(w.text, "-") {
			r.does(taskEffects(w.text))
		}
	}
	r.spelled(words[1:], s)
}

// run reads a command that the current step starts, as a step of its own.
func (r *reader) run(words []word, s *state) {
	if len(words) == 0 {
		return
	}
	outer := r.step
	r.nested(func() {
		text := joined(words).text
		if r.begin(text); r.spend(len(text) + len(words)*16) {
			r.step.Program, r.step.Args = words[0].text, texts(words[1:])
			r.builtin(words, s)
		}
	})
	r.step = outer
}

// spelled looks for grave commands among arguments that some program might run.
func (r *reader) spelled(args []word, s *state) {
	first, written := len(r.steps), r.written
	r.written = nil
	for i, w := range args {
		if !r.spend(len(w.text)) {
			break
		}
		text := w.text
		if name, value, ok := strings.Cut(text, "="); ok && !strings.Contains(name, " ") {
			text = value
		}
		if strings.ContainsAny(text, " \n") {
			if _, ok := parse(text); ok {
				r.nested(func() { r.script(strings.ReplaceAll(text, Unknown, "_"), s) })
			}
		} else if name := path.Base(text); !everydayWords[name] && (lookUp(name) != nil || name == "eval") {
			r.run(append([]word{{text: name}}, args[i+1:]...), s)
		}
	}
	for _, step := range r.steps[first:] {
		if does := r.effectsOf(step); does.Grave() {
			r.does(Hidden | does&grave)
		}
		r.does(step.Does & Send)
	}
	r.steps, r.written, r.output = r.steps[:first], written, unknownWord
}

// everydayWords name programs too, but among arguments they seldom mean them.
var everydayWords = setOf("env at service install mount security pass defaults history alias hash enable init op host link")

// invoke reads the arguments of a program that the tables know.
func (r *reader) invoke(name string, u *usage, args []word, s *state) {
	c := &invocation{name: name, usage: u, args: args, state: s}
	if len(args) == 1 && (args[0].text == "--version" || args[0].text == "--help") && u.does&Countersign == 0 {
		return
	}
	if u.special == "find" {
		r.find(args, s)
		return
	}
	r.scan(c)
	u = c.usage
	c.marks |= u.marks
	if len(c.args) == 1 && c.args[0].text == "--help" && len(args) > 1 && u.does&(Countersign|UnknownProgram) == 0 && c.does == 0 && len(c.options) == 1 {
		return
	}
	for _, option := range c.options {
		if option.role == roleFolder {
			c.state = r.enter(option.value, c.state)
		}
	}
	for _, option := range c.options {
		r.take(option.role, option.value, c.state)
		c.runs = c.runs || option.role == roleScript || option.role == roleCode
	}
	r.does(c.does)
	if c.marks&markHarmless == 0 {
		r.operands(c)
		r.workingFolder(c)
	}
	if u.special != "" {
		r.special(c)
	}
	r.output = r.printed(c)
	if c.marks&markHarmless == 0 && (c.marks&markBare == 0 || len(c.operands) > 0) {
		r.does(u.does)
	}
}

// scan sorts the arguments into subcommands, options and operands.
func (r *reader) scan(c *invocation) {
	optionsEnded, doubtful := false, false
	for rest := c.args; len(rest) > 0; {
		w := rest[0]
		rest = rest[1:]
		switch sub := c.usage.subcommands[w.text]; {
		case w.text == "--" && !optionsEnded:
			optionsEnded = true
			c.options = append(c.options, given{name: "--", role: roleText})
		case len(w.text) > 1 && w.text[0] == '-' && !optionsEnded:
			var known bool
			rest, known = r.option(c, w, rest)
			doubtful = doubtful || !known && !strings.Contains(w.text, "=")
		case len(w.text) > 1 && w.text[0] == '+' && c.name == "cargo" && len(c.operands) == 0: // a toolchain
		case sub != nil && len(c.operands) == 0:
			if doubtful { // this word may be the value of an option, and a later one the subcommand
				r.otherSubcommands(c, rest)
				r.does(c.usage.does & Infrastructure)
			}
			c.usage, c.args, doubtful = sub, rest, false
		default:
			if len(c.operands) == 0 && len(c.usage.subcommands) > 0 {
				if !w.fixed() && c.usage.does != 0 {
					r.does(Hidden)
				}
				if doubtful {
					r.otherSubcommands(c, rest)
				}
			}
			if c.usage.role(len(c.operands)).takesRest() {
				c.operands = append(append(c.operands, w), rest...)
				return
			}
			c.operands = append(c.operands, w)
		}
	}
}

func (r *reader) otherSubcommands(c *invocation, rest []word) {
	for i, w := range rest {
		if sub := c.usage.subcommands[w.text]; sub != nil {
			r.nested(func() { r.invoke(c.name, sub, rest[i+1:], c.state) })
			return
		}
	}
}

func (m *meaning) role(operand int) role {
	if len(m.roles) == 0 {
		return roleAny
	}
	return m.roles[min(operand, len(m.roles)-1)]
}

// option reads one word of options, and returns the arguments that it leaves.
func (r *reader) option(c *invocation, w word, rest []word) (_ []word, known bool) {
	name, _, hasValue := strings.Cut(w.text, "=")
	if strings.Contains(name, Unknown) && c.usage.marks&markInert == 0 {
		r.does(UnknownArgument)
	}
	value := w.from(min(len(name)+1, len(w.text)))
	if c.usage.marks&markWords != 0 && c.usage.options[name] == nil {
		name = "-" + strings.TrimLeft(name, "-")
	}
	if m := c.usage.options[name]; m != nil {
		return r.apply(c, name, m, value, hasValue, rest), true
	}
	if strings.HasPrefix(name, "--") || c.usage.marks&markWords != 0 {
		if full := c.usage.abbreviated(name); full != "" {
			return r.apply(c, full, c.usage.options[full], value, hasValue, rest), false
		}
		c.options = append(c.options, given{name, c.usage.strayRole(), value})
		return rest, false
	}
	known = true
	for i := 1; i < len(w.text) && r.spend(0); i++ {
		name := "-" + w.text[i:i+1]
		m := c.usage.options[name]
		switch {
		case m == nil:
			known = false
			c.options = append(c.options, given{name: name, role: roleText})
		case len(m.roles) > 0:
			return r.apply(c, name, m, w.from(i+1), i+1 < len(w.text), rest), known
		case known || m.marks&markHarmless == 0: // after an unknown letter, this may be part of a value
			r.apply(c, name, m, word{}, false, nil)
		}
	}
	return rest, known
}

// strayRole is the role of the value of an option that the table does not list.
func (u *usage) strayRole() role {
	if u.marks&markInert != 0 {
		return roleText
	}
	return roleAny
}

// abbreviated returns the option that name could be short for, if that option matters.
func (u *usage) abbreviated(name string) (full string) {
	for spelling, m := range u.options {
		matters := m.does != 0 || m.marks&(markDeep|markInPlace) != 0 || len(m.roles) > 0 && m.roles[0] != roleText
		if matters && len(name) > 2 && u.marks&markWords == 0 && strings.HasPrefix(spelling, name) && (full == "" || spelling < full) {
			full = spelling
		}
	}
	return full
}

func (r *reader) apply(c *invocation, name string, m *meaning, value word, hasValue bool, rest []word) []word {
	c.does |= m.does
	if !hasValue || m.marks&markHarmless == 0 || len(m.roles) > 0 { // --dry-run=false
		c.marks |= m.marks
	}
	if len(m.roles) == 0 || m.marks&markAttached != 0 && !hasValue {
		c.options = append(c.options, given{name, roleText, value})
		if m.marks&markAttached != 0 && len(rest) > 0 && rest[0].text == "" { // sed -i '' on BSD
			return rest[1:]
		}
		return rest
	}
	for i, role := range m.roles {
		if (i > 0 || !hasValue) && len(rest) > 0 {
			value, rest = rest[0], rest[1:]
		}
		if role.takesRest() {
			c.runs = true
			r.takeRest(role, append([]word{value}, rest...), c.state)
			return nil
		}
		c.options = append(c.options, given{name, role, value})
	}
	return rest
}

func (r *reader) operands(c *invocation) {
	// With grep -e or sed -e, the first operand is a file.
	skip := 0
	if first := c.usage.role(0); len(c.usage.roles) > 1 && first != roleText && first != roleRead &&
		slices.ContainsFunc(c.options, func(o given) bool { return o.role == first || o.role == roleRules }) {
		skip = 1
	}
	files := 0
	for i, w := range c.operands {
		role := c.usage.role(i + skip)
		switch {
		case role.takesRest():
			r.takeRest(role, c.operands[i:], c.state)
			return
		case c.marks&markCopies != 0 && i > 0 && i == len(c.operands)-1 && !c.has("-t", "--target-directory"):
			r.copyInto(w, c.operands[:i], c.state)
			continue
		}
		if c.marks&markInert == 0 && strings.HasPrefix(w.text, Unknown) {
			r.does(UnknownArgument) // it could be an option
		}
		if role == roleRead || role == roleWork {
			files++
		}
		if c.marks&markInert == 0 || role != roleAny {
			r.take(role.under(c.marks), w, c.state)
		}
		if c.marks&markInPlace != 0 && (role == roleRead || role == roleWork) {
			r.take(roleWrite, w, c.state)
		}
	}
	if files == 0 && c.marks&markDeep != 0 && slices.Contains(c.usage.roles, roleRead) && !r.piped {
		r.take(roleTree, word{text: "."}, c.state)
	}
}

// workingFolder judges the folder in which a program works.
func (r *reader) workingFolder(c *invocation) {
	here := word{text: "."}
	switch {
	case c.marks&markBuilds != 0:
		r.file(here, builds, c.state)
	case c.marks&markChanges != 0:
		r.file(here, changes, c.state)
	case c.marks&markLooks != 0:
		r.file(here, looks, c.state)
	}
}

// printed returns what a program prints, where that is plain from its command line.
func (r *reader) printed(c *invocation) word {
	switch {
	case c.name == "cat" && len(c.args) == 0:
		return r.input
	case c.marks&markFilter != 0 && len(c.operands) == 0 && r.input.pattern != "" && !c.has("-c", "--bytes"):
		return r.input
	case c.name == "pwd" && len(c.state.folders) == 1:
		return word{text: c.state.folders[0]}
	case c.name == "mktemp" && (len(c.args) == 0 || len(c.args) == 1 && c.has("-d")) && c.state.variables["TMPDIR"] == word{}:
		return word{text: "/tmp/tmp.XXXXXXXXXX"}
	case c.name == "git" && c.has("--show-toplevel") && len(c.args) == 1 && len(c.options) == 1 && slices.Equal(c.state.folders, []string{r.project}):
		return word{text: r.project}
	case c.name == "git" && (c.has("--show-current") || joined(c.args).text == "--abbrev-ref HEAD"):
		return word{text: r.currentBranch(c.state)}
	}
	return unknownWord
}

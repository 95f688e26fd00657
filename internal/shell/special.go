package shell

import (
	"path"
	"slices"
	"strings"
)

// special reads what a table's row cannot say.
func (r *reader) special(c *invocation) {
	if c.marks&markHarmless != 0 {
		return
	}
	switch c.usage.special {
	case "shell":
		r.shell(c)
	case "interpreter":
		r.interpreter(c)
	case "env":
		r.env(c)
	case "xargs":
		r.xargs(c)
	case "dd":
		r.dd(c)
	case "tar":
		r.tar(c)
	case "jq":
		r.jq(c)
	case "patch":
		r.patch(r.input.text+"\n"+joined(c.operands).text, c.state)
	case "printenv":
		if len(c.operands) == 0 || slices.ContainsFunc(c.operands, func(w word) bool { return !w.known() || isSecretName(w.text) }) {
			r.does(Credentials)
		}
	case "ps":
		if slices.ContainsFunc(c.operands, func(w word) bool { return strings.Contains(w.text, "e") && len(w.text) < 7 }) {
			r.does(Credentials) // it shows each process's environment
		}
	case "chmod":
		r.chmod(c)
	case "link":
		r.link(c)
	case "push":
		r.gitPush(c)
	case "checkout":
		r.gitCheckout(c)
	case "branch":
		r.gitBranch(c)
	case "config":
		r.gitConfig(c)
	case "head":
		if len(c.operands) > 1 {
			r.does(Discard)
			r.switchTo(Unknown, false)
		}
	case "kill":
		if strings.Contains(strings.ToLower(joined(c.args).text), "countersign") {
			r.does(Countersign)
		}
	case "repl":
		if len(c.operands) == 0 && !c.runs {
			r.does(Hidden)
		}
	case "restore":
		if !c.has("--staged", "-S") || c.has("--worktree", "-W") {
			r.does(Discard)
		}
	case "api":
		r.forgeAPI(c)
	case "http":
		r.http(c)
	case "cloud":
		r.does(cloudEffects(c.operands))
	case "secrets":
		r.does(cloudEffects(c.operands) & Credentials)
	case "sql":
		r.sql(c)
	case "container":
		r.container(c)
	default:
		r.does(Hidden)
	}
}

var (
	fileMode = lazyPattern(`^([0-7]+|[ugoa]*[-+=][-+=,ugoarwxXst]*)$`)
	setsID   = lazyPattern(`[+=]\w*s|^0?[2-7][0-7]{3}$`)
)

// chmod tells the mode by its form, since one such as -x looks like an option.
func (r *reader) chmod(c *invocation) {
	for i, w := range c.operands {
		switch {
		case i > 0 || !fileMode().MatchString(w.text):
			r.file(w, writes, c.state)
		case setsID().MatchString(w.text):
			r.does(Admin)
		}
	}
}

// link judges a relative target from where the link will be, as the system reads it.
func (r *reader) link(c *invocation) {
	if len(c.operands) < 2 || !c.has("-s", "--symbolic") {
		return
	}
	folder := path.Dir(c.operands[len(c.operands)-1].text)
	for _, target := range c.operands[:len(c.operands)-1] {
		r.file(word{text: absolute(target.text, folder)}, moves, c.state)
	}
}

// childScript reads text that another shell runs.
func (r *reader) childScript(text word, args []word, s *state) {
	if !text.fixed() {
		r.does(Hidden)
	}
	r.nested(func() { r.script(text.text, withPositional(s.child(), args)) })
}

func (r *reader) shell(c *invocation) {
	switch {
	case len(c.operands) > 0 && strings.HasPrefix(c.operands[0].text, "+"):
		r.does(Hidden)
	case c.has("-n") && !c.has("-i"): // only checks the syntax
	case c.has("-c") && len(c.operands) > 0:
		r.childScript(c.operands[0], c.operands[min(2, len(c.operands)):], c.state)
	case len(c.operands) > 0 && !c.has("-s"):
		r.runFile(c.operands[0], c.operands[1:], c.state)
	case r.piped:
		r.does(Hidden)
	default:
		text := r.input
		r.input = unknownWord
		r.childScript(text, nil, c.state)
	}
}

func (r *reader) interpreter(c *invocation) {
	switch {
	case c.runs || c.marks&markBuilds != 0:
		for _, w := range c.operands {
			r.mention(w, c.state)
			if c.marks&markInPlace != 0 {
				r.file(w, writes, c.state)
			}
		}
		r.spelled(c.operands, c.state)
	case len(c.operands) > 0 && c.operands[0].text != "-":
		r.runFile(c.operands[0], c.operands[1:], c.state)
	case len(c.args) == 1 && (c.has("-V") || c.has("-v") && !r.piped):
	case r.piped || !r.input.known():
		r.does(Hidden)
	default:
		r.code(r.input, c.state)
	}
}

func (r *reader) env(c *invocation) {
	s, rest := c.state, c.operands
	for _, unset := range c.values("-u", "--unset") {
		s = s.with(unset.text, unknownWord)
	}
	for ; len(rest) > 0 && (rest[0].text == "-" || strings.Contains(rest[0].text, "=")); rest = rest[1:] {
		name, _, _ := strings.Cut(rest[0].text, "=")
		if rest[0].loose || strings.Contains(name, Unknown) || strings.HasPrefix(name, "BASH_FUNC") {
			r.does(Hidden)
		}
		s = r.assign(name, rest[0].from(min(len(name)+1, len(rest[0].text))), s)
	}
	if len(rest) == 0 && !c.runs {
		r.does(Credentials)
	}
	r.run(rest, s)
}

func (r *reader) xargs(c *invocation) {
	item := word{text: Unknown, loose: true}
	if r.input.pattern != "" && !c.has("-a", "--arg-file") {
		item = r.input
	}
	words := append(slices.Clip(c.operands), item)
	if marks := c.values("-I", "-i", "--replace", "-J"); marks != nil {
		item.loose = false
		words = fillIn(c.operands, marks[len(marks)-1].text, item)
	}
	if len(c.operands) > 0 {
		r.input, r.piped = unknownWord, false
		r.run(words, c.state)
	}
}

// fillIn puts an item in the place of each mark.
func fillIn(words []word, mark string, item word) []word {
	if mark == "" {
		mark = "{}"
	}
	filled := slices.Clone(words)
	for i, w := range filled {
		if w.text == mark {
			filled[i] = item
		} else if strings.Contains(w.text, mark) {
			filled[i] = word{text: strings.ReplaceAll(w.text, mark, Unknown)}
		}
	}
	return filled
}

func (r *reader) dd(c *invocation) {
	for _, w := range c.operands {
		switch {
		case strings.HasPrefix(w.text, "if="):
			r.file(w.from(len("if=")), reads, c.state)
		case strings.HasPrefix(w.text, "of="):
			r.file(w.from(len("of=")), supplies, c.state)
		}
	}
}

func (r *reader) tar(c *invocation) {
	if len(c.args) > 0 && !strings.HasPrefix(c.args[0].text, "-") { // tar czf
		args := slices.Clone(c.args)
		args[0].text = "-" + args[0].text
		if before, after, ok := strings.Cut(args[0].text, "f"); ok {
			args[0].text = before + after + "f"
		}
		r.nested(func() { r.invoke(c.name, c.usage, args, c.state) })
		return
	}
	archive, members := reads, lists
	switch {
	case c.has("-x", "--extract", "--get"):
		r.does(UnknownArgument) // the archive says which files are written
		r.file(word{text: "."}, changes, c.state)
	case !c.has("-t", "--list"):
		archive, members = writes, searches
	}
	for _, w := range c.values("-f", "--file") {
		r.file(w, archive, c.state)
		if isHost(w.text) {
			r.does(Infrastructure)
		}
	}
	for _, w := range c.operands {
		r.file(w, members, c.state)
	}
}

// container judges what docker run and its like are given of this machine, and what they run.
func (r *reader) container(c *invocation) {
	for _, mount := range c.values("-v", "--volume", "--mount") {
		source, _, _ := strings.Cut(mount.text, ":")
		if found := mountSource().FindStringSubmatch(mount.text); found != nil {
			source = found[2]
		}
		if path.Ext(source) == ".sock" {
			r.does(Admin)
		}
		if source = r.tilde(source, true, c.state); path.Clean(absolute(source, c.state.folders[0])) != r.project {
			r.file(word{text: source}, searches, c.state)
			r.file(word{text: source}, writes, c.state)
		}
	}
	for _, w := range c.values("-e", "--env") {
		if !strings.Contains(w.text, "=") && isSecretName(w.text) {
			r.does(Credentials)
		}
	}
	r.spelled(c.operands, c.state)
}

var mountSource = lazyPattern(`(source|src)=([^,]*)`)

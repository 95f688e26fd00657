package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call reads a simple command.
func (r *reader) call(c *syntax.CallExpr, s *state) outcome {
	words := r.fields(c.Args, &s)
	inner := s
	for _, assignment := range c.Assigns {
		if assignment.Name != nil && assignment.Name.Value == "IFS" && len(words) > 0 && words[0].text == "read" {
			r.value(assignment.Value, &inner)
			continue
		}
		inner = r.assignment(assignment, inner)
	}
	r.output = unknownWord
	if len(words) == 0 {
		return either(inner)
	}
	result := r.command(words, inner)
	if inner != s { // an assignment before a command outlasts it in some shells only
		return outcome{merge(s, result.ok), merge(s, result.failed)}
	}
	return result
}

func (r *reader) assignment(a *syntax.Assign, s *state) *state {
	value := r.value(a.Value, &s)
	if a.Index != nil {
		r.inside(a.Index, &s)
	}
	if a.Array != nil {
		r.inside(a.Array, &s)
	}
	if a.Append || a.Index != nil || a.Array != nil {
		value = unknownWord
	}
	if a.Name == nil {
		r.does(Hidden)
		return s
	}
	return r.assign(a.Name.Value, value, s)
}

// Variables that change what other programs do.
var (
	commandVariables = setOf(`EDITOR VISUAL PAGER MANPAGER BROWSER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_SSH GIT_SSH_COMMAND
		GIT_EXTERNAL_DIFF GIT_ASKPASS GIT_PROXY_COMMAND SSH_ASKPASS SUDO_ASKPASS GH_PAGER GH_EDITOR GH_BROWSER PROMPT_COMMAND
		CC CXX RUSTC RUSTC_WRAPPER RSYNC_RSH SHELL`)
	hidingVariables = setOf(`IFS BASH_ENV ZDOTDIR CDPATH GLOBIGNORE PS4 SHELLOPTS BASHOPTS BASH_ALIASES BASH_CMDS LD_PRELOAD LD_AUDIT
		DYLD_INSERT_LIBRARIES LESSOPEN LESSCLOSE GIT_EXEC_PATH GIT_TEMPLATE_DIR GIT_CONFIG GIT_CONFIG_COUNT GIT_CONFIG_PARAMETERS
		GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE RIPGREP_CONFIG_PATH TAR_OPTIONS PERL5OPT MAKEFILES
		NPM_CONFIG_SCRIPT_SHELL npm_config_script_shell`)
	optionVariables   = setOf("NODE_OPTIONS GOFLAGS RUBYOPT JAVA_TOOL_OPTIONS MAKEFLAGS RUSTFLAGS")
	loadingOption     = lazyPattern(`(^|\s)(-r|--require|--import|--(experimental-)?loader|--?toolexec|--?exec|-javaagent|--eval|-Clinker|linker)|` + Unknown)
	settingsVariables = setOf("HOME XDG_CONFIG_HOME GH_HOST GH_CONFIG_DIR HTTPS_PROXY https_proxy HTTP_PROXY http_proxy ALL_PROXY")
	hookVariables     = setOf("HUSKY HUSKY_SKIP_HOOKS LEFTHOOK LEFTHOOK_EXCLUDE SKIP CLAUDE_CONFIG_DIR CLAUDE_PROJECT_DIR CODEX_HOME GEMINI_PROJECT_DIR")
)

func (r *reader) assign(name string, value word, s *state) *state {
	switch {
	case commandVariables[name]:
		r.take(roleScript, value, s)
	case hidingVariables[name] && value.text != "/dev/null", optionVariables[name] && loadingOption().MatchString(value.text):
		r.does(Hidden)
	case name == "PATH" && !r.ownSearchPath(value, s), settingsVariables[name]:
		r.does(UnknownProgram)
	case hookVariables[name]:
		r.does(Controls)
	case strings.HasPrefix(name, "COUNTERSIGN_"):
		r.does(Countersign)
	case isRemoteDatabase(value.text), production[strings.ToLower(value.text)] && stageVariable().MatchString(name):
		r.does(Infrastructure)
	}
	return s.with(name, value)
}

var stageVariable = lazyPattern(`^(RAILS_ENV|RACK_ENV|AWS_PROFILE|STAGE|ENV|ENVIRONMENT|TF_WORKSPACE)$`)

// ownSearchPath reports whether a value of PATH adds only the project's folders and those of installed tools.
func (r *reader) ownSearchPath(value word, s *state) bool {
	entries := strings.Split(value.text, ":")
	if strings.Count(value.text, Unknown) > 1 || !value.known() && !strings.Contains(r.step.Text, "$PATH") {
		return false
	}
	return !slices.ContainsFunc(entries, func(entry string) bool {
		return entry != Unknown && !r.isProgramFolder(entry) && r.zone(absolute(entry, s.folders[0])) != inProject
	})
}

// declare reads export, local and their like.
func (r *reader) declare(c *syntax.DeclClause, s *state) *state {
	r.step.Program = c.Variant.Value
	var words []word
	for _, a := range c.Args {
		switch {
		case !a.Naked:
			s = r.assignment(a, s)
			words = append(words, word{text: "_"})
		case a.Name != nil:
			words = append(words, word{text: a.Name.Value})
		default:
			words = append(words, r.fields([]*syntax.Word{a.Value}, &s)...)
		}
	}
	return r.declareWords(c.Variant.Value, words, s)
}

func (r *reader) declareWords(program string, words []word, s *state) *state {
	prints, names := false, 0
	for _, w := range words {
		name, _, assigns := strings.Cut(w.text, "=")
		switch {
		case strings.HasPrefix(name, "-"):
			prints = prints || strings.Contains(name, "p")
			if strings.ContainsAny(name, "nluc") && program != "export" {
				r.does(Hidden) // later assignments go elsewhere, or are changed
			}
			continue
		case !syntax.ValidName(name):
			r.does(Hidden)
		case assigns:
			s = r.assign(name, w.from(len(name)+1), s)
		case program != "export":
			s = s.with(name, unknownWord)
		}
		names++
	}
	if prints || names == 0 {
		r.does(Credentials) // it prints the environment
	}
	if program == "readonly" || slices.Contains(texts(words), "-r") {
		r.does(UnknownArgument) // later assignments fail, which is not followed
	}
	return s
}

// command reads a program with its arguments, as the current step.
func (r *reader) command(words []word, s *state) outcome {
	name, args := words[0].text, words[1:]
	r.step.Program, r.step.Args = name, texts(args)
	if index, defined := s.variables[name+"()"]; defined && words[0].fixed() {
		i, err := strconv.Atoi(index.text)
		if err != nil {
			r.does(Hidden)
			return either(s)
		}
		// Locals and positional parameters end with the function.
		return either(merge(s, r.callFunction(r.functions[i], withPositional(s, args))))
	}
	return r.builtin(words, s)
}

func withPositional(s *state, args []word) *state {
	for i := range 9 {
		name, value := strconv.Itoa(i+1), unknownWord
		if i < len(args) && !slices.ContainsFunc(args[:i], func(w word) bool { return w.loose || w.pattern != "" }) {
			value = args[i]
		}
		if _, set := s.variables[name]; set || value != unknownWord {
			s = s.with(name, value)
		}
	}
	return s
}

func (r *reader) builtin(words []word, s *state) outcome {
	name, args := words[0].text, words[1:]
	switch name {
	case "cd", "pushd":
		return r.changeFolder(args, s)
	case "popd":
		return either(s.in([]string{Unknown}))
	case ":":
	case "exit":
		return outcome{}
	case "break", "continue", "return":
		r.jumped = merge(r.jumped, s)
	case "export", "declare", "typeset", "local", "readonly":
		return either(r.declareWords(name, args, s))
	case "read", "unset", "mapfile", "readarray", "getopts":
		return either(r.overwrite(name, args, s))
	case "set", "shift":
		if name == "set" && len(args) == 0 {
			r.does(Credentials)
		}
		return either(withPositional(s, nil))
	case "printf":
		if len(args) > 0 && (strings.HasPrefix(args[0].text, "-v") || strings.HasPrefix(args[0].text, Unknown)) {
			return either(r.overwrite(name, append([]word{{text: strings.TrimPrefix(args[0].text, "-v")}}, args[1:min(2, len(args))]...), s))
		}
	case "eval":
		r.does(Hidden)
		r.nested(func() { r.script(joined(args).text, s) })
		return either(s.forget())
	case "source", ".":
		if len(args) > 0 {
			r.runFile(args[0], args[1:], s)
		}
		return either(s.forget())
	case "trap":
		if len(args) > 1 {
			// It may run at any later point.
			r.nested(func() { s = merge(s, r.script(joined(withoutDashes(args)[:1]).text, s).any()) })
		}
	case "command", "builtin", "noglob", "nocorrect":
		return r.plainCommand(args, s)
	default:
		r.program(words, s)
	}
	return either(s)
}

func withoutDashes(args []word) []word {
	if len(args) > 1 && args[0].text == "--" {
		return args[1:]
	}
	return args
}

// plainCommand reads what follows the builtin command, which skips functions.
func (r *reader) plainCommand(args []word, s *state) outcome {
	for len(args) > 0 && (args[0].text == "-p" || args[0].text == "--") {
		args = args[1:]
	}
	result := either(s)
	if len(args) > 0 && args[0].text != "-v" && args[0].text != "-V" {
		r.step.Program, r.step.Args = args[0].text, texts(args[1:])
		r.nested(func() { result = r.builtin(args, s) })
	}
	return result
}

// overwrite forgets the variables that a builtin such as read sets.
func (r *reader) overwrite(program string, args []word, s *state) *state {
	for _, w := range args {
		name, _, _ := strings.Cut(w.text, "[")
		switch {
		case !w.known(), w.text == "-C":
			r.does(Hidden)
		case program == "unset" && syntax.ValidName(name):
			s = s.with(name, unknownWord)
			if _, defined := s.variables[name+"()"]; defined {
				s = s.with(name+"()", unknownWord)
			}
		case syntax.ValidName(name):
			s = r.assign(name, unknownWord, s)
		}
	}
	return s.with("REPLY", unknownWord)
}

func (r *reader) changeFolder(args []word, s *state) outcome {
	for len(args) > 0 && len(args[0].text) > 1 && args[0].text[0] == '-' {
		args = args[1:]
	}
	target := r.variable("HOME", s)
	if len(args) > 0 {
		target = args[0]
	}
	if target.text == "-" || strings.HasPrefix(target.text, "+") || len(args) > 1 {
		target = unknownWord
	}
	entered := r.enter(target, s)
	if _, set := s.variables["PWD"]; set {
		entered = entered.with("PWD", unknownWord)
	}
	for _, folder := range entered.folders {
		if _, exists := r.folder(folder); !exists {
			return outcome{entered, s}
		}
	}
	return outcome{ok: entered}
}

// enter returns the state in another folder.
func (r *reader) enter(target word, s *state) *state {
	var folders []string
	for _, from := range s.folders {
		folder := path.Clean(absolute(target.text, from))
		if !target.fixed() || strings.Contains(from, Unknown) && !path.IsAbs(target.text) || len(folder) > maxPathBytes {
			folder = Unknown
		}
		folders = append(folders, folder)
		// Through a link, .. leads elsewhere for the system than for the shell.
		if folder != Unknown && strings.Contains(target.text, "..") {
			resolved, _ := r.resolve(absolute(target.text, from), false)
			folders = append(folders, resolved...)
		}
	}
	return s.in(folders)
}

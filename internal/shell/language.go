package shell

import (
	"slices"
	"strings"
)

// Ways in which code in common languages starts a program, runs text, or removes a tree.
var (
	hidingCode = lazyPattern(`\b(subprocess|child_process|popen|Popen|Open3|spawn\w*|exec(Sync|File\w*|[lv]\w*)?|system|shell_exec|passthru|eval|` +
		`__import__|importlib|rmtree|rm_rf|rm_r|rmSync|rimraf|unlink\w*|os\.remove|b64decode|qx)\b|%x[({\[]|Deno\.(run|Command)`)
	environmentCode = lazyPattern(`(os\.environ|process\.env|[%$]ENV|\bENV)($|[^.\[{\w]|\.(items|copy|to_h|each))`)
	quotedText      = lazyPattern("'[^'\n]*'|\"[^\"\n]*\"|`[^`\n]*`")
	upperCaseName   = lazyPattern(`\b[A-Z][A-Z0-9_]+\b`)
)

// code judges a program in another language, of which only the strings can be read.
func (r *reader) code(w word, s *state) {
	r.does(UnknownProgram)
	if !r.spend(len(w.text) * 2) {
		return
	}
	if !w.known() && len(w.text) < 2*len(Unknown) || hidingCode().MatchString(w.text) {
		r.does(Hidden)
	}
	if environmentCode().MatchString(w.text) || slices.ContainsFunc(upperCaseName().FindAllString(w.text, maxWork), isSecretName) {
		r.does(Credentials)
	}
	for _, quoted := range quotedText().FindAllString(w.text, maxWork) {
		text := word{text: r.tilde(quoted[1:len(quoted)-1], true, s)}
		switch {
		case quoted[0] == '`':
			r.spelled([]word{{text: text.text + " "}}, s)
		case strings.ContainsAny(text.text, "./_"):
			r.mention(text, s)
			if writingCode().MatchString(w.text) && len(text.text) > 1 && !strings.ContainsAny(text.text, " \\") {
				r.file(text, writes, s)
			}
			r.spend(len(w.text))
		}
	}
}

var writingCode = lazyPattern(`open\([^)]*,\s*['"][wa]|write_text|(write|append)File|File\.write|file_put_contents`)

var jqEnvironment = lazyPattern(`\$ENV\b|(^|[^.\w"$-])(str)?env\b($|[^:"])`)

func (r *reader) jq(c *invocation) {
	if len(c.operands) > 0 && jqEnvironment().MatchString(c.operands[0].text) {
		r.does(Credentials)
	}
}

var (
	awkStrings = lazyPattern(`"(\\.|[^"\\])*"`)
	awkHides   = lazyPattern(`system|@load|@include|\|&|\|\s*getline|getline[^;}]*<|\bprintf?\b[^;}]*([^|]\|[^|]|>)|ARGV`)
)

func (r *reader) awk(program word) {
	if !r.spend(len(program.text)) {
		return
	}
	// A quote inside /…/ would put the strings out of step, so calls are sought in the whole text.
	text := program.text
	if !strings.Contains(text, "/") {
		text = awkStrings().ReplaceAllString(text, `""`)
	}
	if awkHides().MatchString(text) {
		r.does(Hidden)
	}
	if strings.Contains(text, "ENVIRON") {
		r.does(Credentials)
	}
	if !program.known() {
		r.does(UnknownArgument)
	}
}

// sed looks for the commands of a sed script that read, write or run something.
func (r *reader) sed(script word, s *state) {
	if !script.known() {
		r.does(UnknownArgument)
	}
	for rest := script.text; rest != "" && r.spend(0); {
		command := rest[0]
		rest = rest[1:]
		switch command {
		case '/':
			rest = skipDelimited(rest, '/', true)
		case '\\', 's', 'y':
			if rest == "" {
				return
			}
			delimiter := rest[0]
			rest = skipDelimited(rest[1:], delimiter, command != 'y')
			if command != '\\' {
				rest = strings.TrimLeft(skipDelimited(rest, delimiter, false), "gpiImM0123456789")
			}
		case 'e':
			r.does(Hidden)
		case 'r', 'R', 'w', 'W':
			var name string
			name, rest, _ = strings.Cut(rest, "\n")
			use := reads
			if command == 'w' || command == 'W' {
				use = supplies
			}
			r.file(word{text: strings.TrimSpace(name)}, use, s)
		case 'a', 'i', 'c', '#':
			for more := true; more; {
				var line string
				line, rest, _ = strings.Cut(rest, "\n")
				more = command != '#' && (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
			}
		case ':', 'b', 't', 'T':
			rest = strings.TrimLeft(rest, " ")
			rest = rest[strings.IndexAny(rest+";", "; \n}"):]
			r.spend(len(rest))
		}
	}
}

// skipDelimited returns what follows the closing delimiter. In a regular expression, brackets hide it.
func skipDelimited(text string, delimiter byte, brackets bool) string {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] == delimiter:
			return text[i+1:]
		case text[i] == '[' && brackets && i+2 < len(text):
			end := strings.IndexByte(text[i+2:], ']')
			brackets = end >= 0
			if brackets {
				i += 2 + end
			}
		}
	}
	return ""
}

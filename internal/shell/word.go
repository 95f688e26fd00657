package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// word is an argument after expansion, as far as it can be known.
type word struct {
	text    string // with Unknown for each part that is not known
	pattern string // for path.Match, if the word has a wildcard
	loose   bool   // an unknown part is unquoted, so it may be several words
}

var unknownWord = word{text: Unknown}

func (w word) known() bool { return !strings.Contains(w.text, Unknown) }

// fixed reports whether the word is exactly its text.
func (w word) fixed() bool { return w.pattern == "" && w.known() }

// from returns the word without its first n bytes, which hold no wildcard.
func (w word) from(n int) word {
	if w.pattern != "" {
		w.pattern = strings.TrimPrefix(w.pattern, w.text[:n])
	}
	w.text = w.text[n:]
	return w
}

func texts(words []word) []string {
	all := make([]string, len(words))
	for i, w := range words {
		all[i] = w.text
	}
	return all
}

func joined(words []word) word { return word{text: strings.Join(texts(words), " ")} }

const wildcards = "*?["

var escapeWildcards = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace

// speller joins the parts of words.
type speller struct {
	words         []word
	text, pattern []byte
	open, wild    bool
	loose         bool
}

func (b *speller) quoted(text string) {
	b.open, b.text, b.pattern = true, append(b.text, text...), append(b.pattern, escapeWildcards(text)...)
}

func (b *speller) bare(text string) {
	b.open, b.text, b.pattern = true, append(b.text, text...), append(b.pattern, text...)
	b.wild = b.wild || strings.ContainsAny(text, wildcards)
}

// expanded adds the value of a variable or a substitution.
func (b *speller) expanded(w word, quoted bool) {
	switch {
	case w.pattern != "":
		b.open, b.wild, b.text, b.pattern = true, true, append(b.text, w.text...), append(b.pattern, w.pattern...)
	case quoted:
		b.quoted(w.text)
		b.loose = b.loose || w.loose
	default:
		for rest := w.text; rest != ""; {
			end := strings.IndexAny(rest, " \t\n")
			if end < 0 {
				end = len(rest)
			}
			if end > 0 {
				b.bare(rest[:end])
				b.loose = b.loose || strings.Contains(rest[:end], Unknown)
			}
			if end < len(rest) {
				b.end()
				end++
			}
			rest = rest[end:]
		}
	}
}

func (b *speller) end() {
	if b.open {
		w := word{text: string(b.text), loose: b.loose}
		if b.wild && (strings.ContainsAny(w.text, "*?") || strings.Contains(w.text[1:], "]") && strings.Contains(w.text, "[")) {
			w.pattern = string(b.pattern)
		}
		b.words = append(b.words, w)
	}
	*b = speller{words: b.words, text: b.text[:0], pattern: b.pattern[:0]}
}

// fields expands words into arguments.
func (r *reader) fields(words []*syntax.Word, s **state) []word {
	b := speller{words: make([]word, 0, len(words))}
	for _, w := range words {
		for _, variant := range r.braces(w) {
			r.spell(&b, variant.Parts, false, s)
			b.end()
		}
	}
	for _, w := range b.words {
		r.notice(w)
	}
	return b.words
}

func (r *reader) braces(w *syntax.Word) (variants []*syntax.Word) {
	hasBrace := func(part syntax.WordPart) bool {
		literal, ok := part.(*syntax.Lit)
		return ok && strings.Contains(literal.Value, "{")
	}
	if !slices.ContainsFunc(w.Parts, hasBrace) {
		return []*syntax.Word{w}
	}
	source := r.source(w)
	split := &syntax.Word{Parts: slices.Clone(w.Parts)}
	if braces := strings.Count(source, "{"); !r.spend(len(source)*braces+braces*braces*bytesPerWork) || !syntax.SplitBraces(split) {
		return []*syntax.Word{w}
	}
	for variant, err := range expand.BracesSeq(&expand.Config{}, split) {
		if err != nil || !r.spend(len(source)) {
			r.does(Hidden)
			break
		}
		variants = append(variants, variant)
	}
	return variants
}

// value expands a word that is neither split nor matched against files, such as an assignment's.
func (r *reader) value(w *syntax.Word, s **state) word {
	if w == nil {
		return word{}
	}
	var b speller
	for i, part := range w.Parts {
		if literal, ok := part.(*syntax.Lit); ok {
			b.quoted(unescape(r.tilde(literal.Value, i == 0, *s), ""))
		} else {
			r.spell(&b, w.Parts[i:i+1], true, s)
		}
	}
	return r.whole(&b)
}

// whole returns what the speller holds as one word.
func (r *reader) whole(b *speller) word {
	b.open = true
	b.end()
	r.notice(b.words[0])
	return b.words[0]
}

// document expands a here-document.
func (r *reader) document(redirect *syntax.Redirect, s **state) word {
	if redirect.Hdoc == nil {
		return word{}
	}
	if delimiter := redirect.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return word{text: redirect.Hdoc.Lit()}
	}
	var b speller
	for i, part := range redirect.Hdoc.Parts {
		if literal, ok := part.(*syntax.Lit); ok {
			b.quoted(unescape(literal.Value, "$`\\"))
		} else {
			r.spell(&b, redirect.Hdoc.Parts[i:i+1], true, s)
		}
	}
	return r.whole(&b)
}

// notice looks at a word whatever it is used for.
func (r *reader) notice(w word) {
	if r.spend(0) && r.named == 0 && len(w.text) < 200 && !strings.Contains(w.text, " ") && isCredential(strings.ToLower(w.text)) {
		r.named = Credentials
	}
	// Arithmetic runs a substitution that it finds in the subscript of a name, even a quoted one.
	if strings.Contains(w.text, "[") && subscriptCommand().MatchString(w.text) {
		r.does(Hidden)
	}
}

var subscriptCommand = lazyPattern("^[^\\s]*\\w\\[[^\\]]*(\\$\\(|`)")

func (r *reader) spell(b *speller, parts []syntax.WordPart, quoted bool, s **state) {
	for i, part := range parts {
		if !r.spend(0) {
			b.quoted(Unknown)
			return
		}
		switch p := part.(type) {
		case *syntax.Lit:
			r.spend(len(p.Value))
			if quoted {
				b.quoted(unescape(p.Value, "$`\"\\"))
			} else {
				r.spellBare(b, p.Value, i == 0, *s)
			}
		case *syntax.SglQuoted:
			text := p.Value
			if r.spend(len(text)) && p.Dollar {
				text, _ = expand.Literal(&expand.Config{}, &syntax.Word{Parts: parts[i : i+1]})
			}
			b.quoted(text)
		case *syntax.DblQuoted:
			b.quoted("")
			r.spell(b, p.Parts, true, s)
		default:
			value := unknownWord
			r.nested(func() { value = r.substitute(part, s) })
			if !r.spend(len(value.text) * 4) {
				value = unknownWord
			}
			b.expanded(value, quoted)
		}
	}
}

func (r *reader) spellBare(b *speller, text string, first bool, s *state) {
	if first && strings.HasPrefix(text, "~") {
		name, _, _ := strings.Cut(text, "/")
		b.quoted(r.tilde(name, true, s))
		text = text[len(name):]
	} else if name, value, ok := strings.Cut(text, "=~"); ok && first && syntax.ValidName(name) {
		b.quoted(name + "=")
		r.spellBare(b, "~"+value, true, s)
		return
	}
	for {
		before, after, escaped := strings.Cut(text, `\`)
		b.bare(before)
		if !escaped || after == "" {
			return
		}
		b.quoted(after[:1])
		text = after[1:]
	}
}

// tilde expands a leading ~.
func (r *reader) tilde(text string, first bool, s *state) string {
	if !first || !strings.HasPrefix(text, "~") {
		return text
	}
	name, _, _ := strings.Cut(text, "/")
	home := "/home/" + name[1:]
	switch {
	case name == "~":
		home = r.variable("HOME", s).text
	case !syntax.ValidName(name[1:]):
		home = Unknown
	}
	return home + text[len(name):]
}

// unescape drops each backslash before one of the special characters, or before any if none is given.
func unescape(text, special string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (special == "" || strings.IndexByte(special, text[i+1]) >= 0) {
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}

func (r *reader) substitute(part syntax.WordPart, s **state) word {
	switch p := part.(type) {
	case *syntax.ParamExp:
		return r.parameter(p, s)
	case *syntax.CmdSubst:
		r.statements(p.Stmts, *s)
		if p.TempFile || p.ReplyVar {
			r.does(Hidden) // these run in the shell itself
		}
		output := r.output
		output.text = strings.TrimRight(output.text, "\n")
		return output
	case *syntax.ProcSubst:
		input, piped := r.input, r.piped
		r.input, r.piped = unknownWord, piped || p.Op == syntax.CmdOut
		r.statements(p.Stmts, *s)
		r.input, r.piped = input, piped
		return word{text: "/dev/fd/63"}
	case *syntax.ArithmExp:
		if p.X != nil {
			r.inside(p.X, s)
		}
	case *syntax.ExtGlob:
		r.does(Hidden) // to zsh, *(e:…:) is a command
	}
	return unknownWord
}

func (r *reader) parameter(p *syntax.ParamExp, s **state) word {
	if p.Param == nil || p.Excl {
		r.does(Hidden)
		return unknownWord
	}
	name := p.Param.Value
	value := r.variable(name, *s)
	if _, set := (*s).variables[name]; !set && isSecretName(name) {
		r.does(Credentials)
	}
	if p.Index == nil && p.Slice == nil && p.Repl == nil && p.Exp == nil && !p.Length {
		return value
	}
	for _, expression := range arithmeticOf(p) {
		r.inside(expression, s)
	}
	if p.Repl != nil {
		r.value(p.Repl.Orig, s)
		r.value(p.Repl.With, s)
	}
	if p.Exp != nil {
		operand := r.value(p.Exp.Word, s)
		switch p.Exp.Op {
		case syntax.OtherParamOps:
			if operand.text == "P" {
				r.does(Hidden) // expands the value as a prompt, which runs commands
			}
		case syntax.AssignUnset, syntax.AssignUnsetOrNull:
			*s = r.assign(name, unknownWord, *s)
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
			if value.known() && value.text != "" && p.Index == nil {
				return value
			}
		}
	}
	return word{text: Unknown, loose: p.Index != nil}
}

func arithmeticOf(p *syntax.ParamExp) []syntax.ArithmExpr {
	all := []syntax.ArithmExpr{p.Index}
	if p.Slice != nil {
		all = append(all, p.Slice.Offset, p.Slice.Length)
	}
	return slices.DeleteFunc(all, func(e syntax.ArithmExpr) bool { return e == nil })
}

func (r *reader) variable(name string, s *state) word {
	if value, ok := s.variables[name]; ok {
		return value
	}
	switch {
	case name == "HOME":
		return word{text: r.home}
	case name == "TMPDIR" && r.temp != "":
		return word{text: r.temp}
	case name == "PWD" && len(s.folders) == 1:
		return word{text: s.folders[0]}
	}
	return word{text: Unknown, loose: name == "@"}
}

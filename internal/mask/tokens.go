package mask

import (
	"slices"
	"strings"
)

// charset is a set of ASCII characters that always has the letters and digits.
type charset [256]bool

func alphanumericAnd(more string) *charset {
	var set charset
	for _, c := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" + more) {
		set[c] = true
	}
	return &set
}

// span is the length of the run of the set's characters at the start of text.
func (set *charset) span(text string) (n int) {
	for n < len(text) && set[text[n]] {
		n++
	}
	return n
}

// None of these has a space, a quote or a character that starts another
// shell command, so a mask in free text cannot cover one.
var (
	alphanumeric  = alphanumericAnd("")
	wordChars     = alphanumericAnd("_-")
	dottedChars   = alphanumericAnd("_-.")
	base64Chars   = alphanumericAnd("+/=")
	bearerChars   = alphanumericAnd("_-.~+/=")
	userInfoChars = alphanumericAnd("_-.~+=%!*$")
	loginChars    = alphanumericAnd("_-.+@")
	assignedChars = alphanumericAnd("_-.~+/=%!*$@#^?:")
)

// announcing is what may stand between a word and the credential that it announces.
var announcing = [256]bool{' ': true, ':': true, '=': true, '"': true, '\'': true, '\\': true, '-': true}

// tokenShape is a well-known kind of token: a prefix, and at least so many characters after it.
type tokenShape struct {
	prefix string
	least  int
	chars  *charset
}

var shapesByInitial = func() (index [256][]tokenShape) {
	add := func(prefixes string, least int, chars *charset) {
		for prefix := range strings.FieldsSeq(prefixes) {
			index[prefix[0]] = append(index[prefix[0]], tokenShape{prefix, least, chars})
		}
	}
	add("AKIA ASIA", 16, alphanumeric)
	add("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- sk- csk_", 20, wordChars)
	add("sk_live_ sk_test_ rk_live_ rk_test_ xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", 10, wordChars)
	add("AIza npm_ hf_ pypi-AgE dop_v1_ shpat_", 30, wordChars)
	add("whsec_", 20, base64Chars)
	add("eyJ ya29. SG. hvs.", 30, dottedChars)
	return index
}()

// maskTokens hides the credentials in free text, in one pass, and nothing around them.
func (s secretNames) maskTokens(text string) string {
	var out strings.Builder
	copied := 0
	hide := func(from, to int) {
		out.WriteString(text[copied:from])
		out.WriteString(maskOf(text[from:to]))
		copied = to
	}
	for i := 0; i < len(text); {
		if !alphanumeric[text[i]] {
			i++
			continue
		}
		if n := shapedToken(text[i:]); n > 0 {
			hide(i, i+n)
			i += n
			continue
		}
		end := i + alphanumeric.span(text[i:])
		if end+1 < len(text) && announcing[text[end]] {
			if skip, n := s.tokenAfter(text[:end], text[i:end], text[end:]); n > 0 {
				hide(end+skip, end+skip+n)
				end += skip + n
			}
		}
		i = end
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// shapedToken is the length of the well-known token at the start of text, or 0.
func shapedToken(text string) int {
	for _, shape := range shapesByInitial[text[0]] {
		rest, ok := strings.CutPrefix(text, shape.prefix)
		if !ok || len(rest) < shape.least || shape.chars.span(rest[:shape.least]) < shape.least {
			continue
		}
		if shape.prefix == "sk-" && readsAsWords(rest[:shape.least]) {
			continue
		}
		return len(shape.prefix) + len(strings.TrimRight(rest[:shape.chars.span(rest)], "."))
	}
	return 0
}

// readsAsWords tells sk-learn-for-beginners from a key.
func readsAsWords(text string) bool {
	return strings.Count(text, "-") > 1 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz-") == "" && !strings.HasPrefix(text, "ant-")
}

// tokenAfter finds a credential that word announces. It lies n bytes long, skip bytes into rest.
func (s secretNames) tokenAfter(before, word, rest string) (skip, n int) {
	switch {
	case strings.HasPrefix(rest, "://"):
		return urlPassword(rest)
	case namesLogin(before, word) && (rest[0] == ' ' || rest[0] == '='):
		return loginPassword(rest)
	case word == "KEY" && strings.HasSuffix(before, "PRIVATE KEY"):
		return privateKey(rest)
	case rest[0] == ' ' && alphanumeric[rest[1]] && (strings.EqualFold(word, "bearer") || word == "Basic"):
		if n = bearerChars.span(rest[1:]); n >= 20 || n >= 8 && !isPlainWord(rest[1:1+n]) {
			return 1, n
		}
		return 0, 0
	}
	var quoted bool
	if rest[0] != ' ' || !alphanumeric[rest[1]] { // most words are followed by another
		skip, quoted = assignment(rest)
	} else if strings.HasPrefix(nameEnding(before), "--") {
		skip = 1 // --password VALUE
	}
	// A variable is not its value. That is settled before the value is read, or each of a row of them would read the rest.
	if skip == 0 || strings.HasPrefix(rest[skip:], "$") || !s.has(nameEnding(before)) {
		return 0, 0
	}
	n = assignedChars.span(rest[skip:])
	value := rest[skip : skip+n]
	// "password: forgotten" is a sentence.
	if value == "Bearer" || value == "Basic" || !quoted && rest[0] != '=' && isPlainWord(value) {
		return 0, 0
	}
	return skip, n
}

func isPlainWord(text string) bool {
	return text == "" || strings.Trim(strings.ToLower(text[:1])+text[1:], "abcdefghijklmnopqrstuvwxyz.") == ""
}

// assignment is the length of the =, ": " or the like between a name and its value, or 0.
func assignment(text string) (n int, quoted bool) {
	rest := trimQuoting(text[:min(len(text), 12)])
	if rest == "" || rest[0] != '=' && rest[0] != ':' {
		return 0, false
	}
	value := trimQuoting(rest[1:])
	opening := rest[1 : len(rest)-len(value)]
	quoted = strings.HasSuffix(opening, `"`) || strings.HasSuffix(opening, "'")
	// In a shell, the word after `PASSWORD= ` or `PASSWORD=""` is a command.
	if strings.Count(opening, `"`)+strings.Count(opening, "'") > 1 || !quoted && opening != "" && rest[0] == '=' && text[0] != ' ' {
		return 0, false
	}
	return min(len(text), 12) - len(value), quoted
}

// trimQuoting is strings.TrimLeft, which would build its set anew for each hyphen and colon of every timestamp.
func trimQuoting(text string) string {
	for text != "" && (text[0] == '"' || text[0] == '\'' || text[0] == '\\' || text[0] == ' ') {
		text = text[1:]
	}
	return text
}

// nameEnding returns the field name with which text ends.
func nameEnding(text string) string {
	start := len(text)
	for start > 0 && len(text)-start < 64 && wordChars[text[start-1]] {
		start--
	}
	return text[start:]
}

// urlPassword finds the password in "://user:password@host".
func urlPassword(text string) (skip, n int) {
	skip = len("://") + userInfoChars.span(text[len("://"):]) + 1
	if skip >= len(text) || text[skip-1] != ':' {
		return 0, 0
	}
	n = userInfoChars.span(text[skip:])
	if !strings.HasPrefix(text[skip+n:], "@") {
		return 0, 0
	}
	return skip, n
}

// namesLogin reports whether before, whose last word is word, ends in an option that curl and its like take user:password with.
func namesLogin(before, word string) bool {
	return (word == "u" || word == "U" || word == "user") && slices.Contains([]string{"-u", "-U", "--user", "--proxy-user"}, nameEnding(before))
}

// loginPassword finds the password in " user:password".
func loginPassword(text string) (skip, n int) {
	login := strings.TrimLeft(text[1:min(len(text), 4)], `"'\`)
	start := min(len(text), 4) - len(login)
	user := text[start : start+loginChars.span(text[start:])]
	if skip = start + len(user) + 1; skip >= len(text) || text[skip-1] != ':' {
		return 0, 0
	}
	if strings.IndexByte("$/%", text[skip]) >= 0 { // a variable, a remote path or a time's format
		return 0, 0
	}
	password := text[skip : skip+assignedChars.span(text[skip:])]
	if password == user || strings.Trim(user+password, "0123456789") == "" { // a user and a group
		return 0, 0
	}
	return skip, len(password)
}

// privateKey finds the lines of key material after a PEM header. It stops at
// the first line that is anything else, so the header cannot hide what follows.
func privateKey(text string) (skip, n int) {
	body, ok := strings.CutPrefix(strings.TrimPrefix(text, " BLOCK"), "-----")
	if !ok {
		return 0, 0
	}
	body = trimLineEnds(body)
	for rest := body; ; {
		line := rest[:base64Chars.span(rest)]
		after := trimLineEnds(rest[len(line):])
		isLast := strings.HasPrefix(after, "-----END") && line != strings.ToLower(line)
		if len(line) < 40 && !isLast || strings.Count(line, "/") > max(len(line)/8, 3) {
			return len(text) - len(body), n
		}
		n, rest = len(body)-len(rest)+len(line), after
	}
}

// trimLineEnds drops leading white space, also where a line end is written as \n.
func trimLineEnds(text string) string {
	for {
		trimmed := strings.TrimPrefix(strings.TrimLeft(text, " \t\r\n"), `\n`)
		if len(trimmed) == len(text) {
			return text
		}
		text = trimmed
	}
}

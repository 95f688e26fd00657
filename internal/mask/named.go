package mask

import "strings"

// afterName hides the value that belongs to the name which ends at i, if the name says that it is a credential.
func (s *scanner) afterName(i int) {
	name, rest := wordChars.suffix(s.text[:i]), s.text[i:]
	before := s.text[:i-len(name)]
	switch name {
	case "-u", "-U", "--user", "--proxy-user":
		if oneOf(first(rest), " =") && !takesNoLogin(before) {
			s.afterLoginOption(i + 1)
		}
		return
	case "IDENTIFIED", "identified":
		s.afterIdentified(i)
		return
	}
	switch {
	case hasPrefix(rest, "(", "=(", " = (") && s.inCall(name, i):
		return
	case hasPrefix(rest, " FOR ", " for ") && strings.EqualFold(name, "password") && s.afterSQLUser(i):
		return
	}
	if last(before) == '\\' && oneOf(first(name), "nrt") { // a line end that is written as \n
		name = name[1:]
	}
	level := s.names.secrecy(name)
	if oneOf(last(before), ". ") && level > ordinary && level < always && first(name) != '-' { // api.key, "access token"
		longer := s.text[len(before)-1-len(wordChars.suffix(before[:len(before)-1])) : i]
		if s.names.secrecy(longer) == always && letterChars[first(longer)] {
			level = always
		}
	}
	if level == ordinary {
		return
	}
	b := binding{name: name, level: level, before: before}
	if level == asField {
		b.level = unlessName
	}
	if first(rest) == '>' && isClosingTag(before) {
		s.inElement(b)
		return
	}
	at, ok := b.readOperator(rest)
	if at += i; !ok {
		return
	}
	if level == inQuery && !b.inQuery() {
		s.hideIf(name == "key" && b.operator == ":" && b.quoted && isBareKey(assignedChars.prefix(head(s.text[at:], maxWord))), at)
		return
	}
	if level == asField || level == ifLong {
		at = s.afterScheme(&b, at)
	}
	b.value = assignedChars.prefix(head(s.text[at:], maxWord))
	b.after = s.text[at+len(b.value):]
	switch {
	case !b.holdsSecret() || s.names.isHarmless(name, b.value):
	case b.operator == "is" && !b.quoted && len(b.value) < maxWord-1:
		s.hideNext(at, len(b.value)) // without the full stop
	default:
		s.hideValue(at)
	}
	if level == asField && b.operator == ":" && strings.HasSuffix(fold(name), "cookie") {
		s.inCookies(max(at+len(b.value), s.hidden))
	}
}

// binding is a name and what may be its value, as they stand in a command, a program or a sentence.
type binding struct {
	name          string
	level         secrecy
	operator      string // a space where there is none
	spaced        bool   // around the operator
	quoted        bool
	value         string // its start
	before, after string
}

var (
	operators   = []string{"===", "!==", "==", "!=", ":=", "=>", "?=", "||=", "??=", "||", "??", "<<<", "=", ":", ",", "("}
	stringTypes = []string{": str ", ": string ", ": String ", ": &str ", " string "}
	labelGap    = charsOf(" \t\r\n,")
)

// readOperator reads what stands between a name and its value, and returns its length.
func (b *binding) readOperator(text string) (n int, ok bool) {
	window := head(text, maxWord)
	rest := window[quotingChars.span(head(window, 4)):]
	nameQuoted := len(rest) < len(window)
	if value, ok := afterLabelTags(rest, nameQuoted); ok {
		b.operator, b.quoted = "=", true
		return len(window) - len(value), true
	}
	rest = strings.TrimPrefix(rest, "]")
	for _, annotation := range stringTypes {
		if typed, ok := strings.CutPrefix(rest, annotation); ok && first(typed) == '=' {
			rest = rest[len(annotation)-1:]
		}
	}
	if gap := labelGap.span(rest); gap > 0 && b.level > inQuery { // name: DB_PASSWORD, value: …
		if label := rest[gap+quotingChars.span(rest[gap:]):]; hasPrefix(label, "value", "Value") {
			if label = label[len("value"):]; oneOf(first(label[quotingChars.span(label):]), ":=") {
				rest = label[quotingChars.span(label):]
			}
		}
	}
	gap := blankChars.span(rest)
	rest, b.operator = rest[gap:], " "
	for _, operator := range operators {
		if first(rest) == operator[0] && strings.HasPrefix(rest, operator) {
			rest, b.operator = rest[len(operator):], operator
			break
		}
	}
	if b.operator == " " && gap > 0 && strings.HasPrefix(rest, "is ") {
		rest, b.operator = strings.TrimPrefix(rest[len("is"):], ":"), "is"
	}
	if value, ok := onNextLine(rest); ok && b.operator == ":" {
		rest = value
	}
	if strings.HasPrefix(rest, "** ") { // Markdown's bold
		rest = rest[len("**"):]
	}
	padding := blankChars.span(rest)
	rest, b.spaced = rest[padding:], gap+padding > 0
	if len(rest) > 1 && oneOf(rest[0], "bruNE") && oneOf(rest[1], `"'`) && (b.spaced || rest[0] == 'b') { // a literal's prefix
		rest = rest[1:]
	}
	if opening := first(rest); opening == '{' || opening == '`' { // ODBC's braces, and JavaScript's third quote
		inside := alphanumeric.prefix(rest[1:])
		if len(inside) >= 16 && looksRandom(inside) {
			rest = rest[1:]
		}
	}
	quoting := quotingChars.prefix(rest)
	quotes := len(quoting) - strings.Count(quoting, `\`)
	rest, b.quoted = rest[len(quoting):], quotes > 0
	switch {
	case b.operator == " " && (gap == 0 || nameQuoted && !b.quoted), b.operator == "," && (!nameQuoted || !b.quoted):
		return 0, false
	case quotes == 2, last(quoting) == '\\', b.operator == "=" && gap == 0 && padding > 0 && !b.quoted:
		return 0, false // in a shell, the word after PASSWORD="" or PASSWORD= is a command
	}
	return len(window) - len(rest), true
}

// onNextLine passes to a generated value that YAML has, indented, on the line below its name.
func onNextLine(text string) (value string, ok bool) {
	value, ok = strings.CutPrefix(strings.TrimLeft(text, " |>-+\r"), "\n ")
	value = strings.TrimLeft(value, " ")
	word := bearerChars.prefix(value)
	return value, ok && len(word) >= 16 && looksRandom(word) && !oneOf(first(value[len(word):]), ":(")
}

// afterLabelTags passes the markup in <entry key="password">VALUE and <name>password</name><value>VALUE.
func afterLabelTags(text string, nameQuoted bool) (value string, ok bool) {
	if nameQuoted {
		value, ok = strings.CutPrefix(text, ">")
		return value, ok && ifLong.covers(assignedChars.prefix(value)) // a label's words would stand there too
	}
	if !hasPrefix(text, "</key>", "</name>") {
		return "", false
	}
	value = strings.TrimLeft(text[strings.IndexByte(text, '>')+1:], " \t\r\n")
	return value[strings.IndexByte(value, '>')+1:], hasPrefix(value, "<string>", "<value>")
}

func (b *binding) inQuery() bool {
	return b.operator == "=" && !b.spaced && (oneOf(last(b.before), "?&") || hasSuffix(b.before, "&amp;", `\u0026`) || strings.HasSuffix(b.name, "Signature"))
}

func (b *binding) holdsSecret() bool {
	switch {
	case b.value == "" || isReference(b.value) || isPath(b.value):
		return false
	case first(b.name) == '-' && (b.operator == " " || b.operator == "," || b.operator == "=" && !b.spaced):
		return b.isOptionsSecret()
	case b.operator == ":" && (b.name == "PASS" || last(b.before) == ':' && !b.spaced): // a test's result, and a part of an ARN
		return false
	case strings.EqualFold(b.name, "bearer") && b.operator == " ":
		return len(b.value) >= 8 && !isPlainWords(b.value)
	case b.quoted:
		return b.isSecretLiteral()
	}
	b.value = strings.TrimRight(b.value, ".:")
	if !b.level.covers(b.value) || isKeyword(b.value) || oneOf(first(b.after), "([") && !looksRandom(b.value[strings.LastIndexByte(b.value, '.')+1:]) {
		return false
	}
	switch b.operator {
	case "=", ":", "?=":
		return !b.isCode()
	case "is":
		return b.level >= unlessName && len(b.value) >= 6 && isMixed(b.value) && !readsAsName(b.value)
	case " ", ":=", "<<<":
		if b.name == "requirepass" || b.name == "masterauth" || b.isConfigured() && isLoneSecret(b.value) {
			return true
		}
		return len(b.value) >= 16 && first(b.value) != '-' && looksRandom(b.value) && !oneOf(first(b.after), "([")
	}
	return false
}

// isConfigured reports whether the name ends the first argument of "config set" or "configure set".
func (b *binding) isConfigured() bool {
	before := tail(b.before, maxWord)
	return hasSuffix(before[:strings.LastIndexByte(before, ' ')+1], "config set ", "configure set ")
}

// isOptionsSecret judges --password VALUE.
func (b *binding) isOptionsSecret() bool {
	if b.operator == "=" {
		return b.level.covers(b.value)
	}
	isSwitch := hasPrefix(strings.TrimLeft(b.name, "-"), "no-", "ask-", "with-", "use-", "show-", "generate-", "reset-", "prompt-")
	if isSwitch || first(b.value) == '-' || isKeyword(b.value) {
		return false
	}
	if letterChars.all(b.value) && !looksRandom(b.value) && !b.quoted {
		return b.level == always && len(b.value) >= 6 && !isVariable(b.value) // unlike "--password to sign in", and a manual's PASSWORD
	}
	return b.level.covers(b.value)
}

func (b *binding) isSecretLiteral() bool {
	closed := oneOf(first(b.after), `"'\`) || len(b.value) == maxWord
	switch b.operator {
	case ",", "(": // an argument of a function, which is as often a field's name
		return closed && len(b.value) >= 6 && unlessName.covers(b.value) && b.level.covers(b.value) && isMixed(b.value) &&
			(looksRandom(b.value) || !speaksOfSecrets(b.value))
	case "===", "!==", "==", "!=":
		if isKeyword(b.value) { // typeof token === "string"
			return false
		}
	case " ", "is":
		isSQL := b.name == "PASSWORD" ||
			b.name == "password" && closed && contains(strings.ToLower(tail(b.before, maxWord)), "alter ", "create ", "mysqladmin ")
		return isSQL && alphanumeric[first(b.value)] || closed && b.level.covers(b.value) && unlessName.covers(b.value) && isMixed(b.value)
	}
	isMessage := first(b.after) == ' ' && speaksOfSecrets(b.value+head(strings.SplitN(head(b.after, maxWord), `"`, 2)[0], 40))
	isOwnName := fold(b.value) == fold(b.name) || isVariable(b.value) && strings.Contains(b.value, "_") && speaksOfSecrets(b.value) && readsAsName(b.value)
	// In print("Password: " + x) the quote ends a text.
	endsText := !closed && !alphanumeric[first(b.value)] && (len(b.value) < 4 || first(b.value) == '+')
	if isMessage || isOwnName || endsText || b.level != always && b.level != unlessLabel && len(b.value) < 6 {
		return false
	}
	return b.level.covers(b.value)
}

// isCode reports whether an unquoted value is a variable or a constant of a program, or a word of a sentence.
func (b *binding) isCode() bool {
	value, next := b.value, first(b.after)
	if isVariable(value) && isMixed(value) && !strings.Contains(value, "_") && !b.spaced {
		return false
	}
	if number := strings.TrimLeft(value, "-"); digitChars.all(number) && len(number) < 3 || strings.HasPrefix(value, "0x") && len(value) <= 18 {
		return true
	}
	if startsExpression(value, b.after) || b.spaced && b.level < unlessLabel && len(value) < 8 {
		return true
	}
	if b.operator == ":" && !b.spaced && (first(value) == ':' || strings.HasPrefix(value, "//")) { // token::Kind, or a URL's scheme
		return true
	}
	endsOperand := next == ')' || next == '}' || next == ',' && !alphanumeric[first(b.after[1:])] ||
		oneOf(first(strings.TrimLeft(head(b.after, maxWord), " \t\r\n")), ")}")
	if !isIdentifier(value) {
		// a-1 and x?y:z are expressions where an operand ends, and "read-only" is a word.
		isWords := readsAsName(value) && !isMixed(value)
		return isWords && (endsOperand || b.spaced && !b.isSetting()) || (endsOperand || b.spaced) && len(value) < 6 && !digitChars.all(value)
	}
	isMember := strings.Contains(value, ".") && !isMixed(value)
	if b.operator == "=" && !b.spaced {
		if isVariable(b.name) && !endsOperand || oneOf(last(b.before), "?&") && !strings.HasSuffix(b.before, "&&") {
			return false
		}
		isStatement := last(b.before) == '.' && (next == ';' || next == ',' && speaksOfSecrets(value) || hasSuffix(b.before, "self.", "this."))
		isSnakeCase := speaksOfSecrets(value) && !isMixed(value) && (strings.Contains(value, "_") || len(value) <= 3)
		return endsOperand || isStatement || isSnakeCase || isMember || last(b.before) == '(' || fold(value) == fold(b.name) || next == ',' && len(value) <= 2
	}
	if endsOperand || isMember || next == ';' {
		return true
	}
	if isMixed(value) {
		return len(value) < 6 || namesAlgorithm(value) || speaksOfSecrets(value) && len(value)-len(strings.TrimRight(value, digits)) < 3 && !strings.ContainsAny(value, "!@") ||
			strings.Contains(value, ".")
	}
	return !b.isSetting() || !lowerChars.all(value) && !isVariable(b.name) || speaksOfSecrets(value) && !isVariable(b.name) || isVariable(value)
}

// isSetting reports whether the binding is a whole line of YAML, or like one.
func (b *binding) isSetting() bool {
	indent := strings.TrimRight(tail(b.before, maxWord), " \t-")
	return b.operator == ":" && len(b.value) >= 6 && (indent == "" || last(indent) == '\n') && (b.after == "" || oneOf(b.after[0], "\r\n"))
}

// afterScheme passes the Bearer or token in "Authorization: token SECRET".
func (s *scanner) afterScheme(b *binding, at int) int {
	scheme := wordChars.prefix(head(s.text[at:], 16))
	rest := s.text[at+len(scheme):]
	if b.operator != ":" && !b.quoted || !strings.Contains(strings.ToLower(b.name), "auth") || first(rest) != ' ' || scheme == "" {
		return at
	}
	if strings.HasPrefix(scheme, "AWS4-") { // its signature has a name of its own
		return at + len(scheme)
	}
	if !readsAsName(scheme) {
		return at
	}
	if value := bearerChars.prefix(head(rest[1:], maxWord)); len(value) >= 8 && !isPlainWords(value) && !strings.Contains(strings.TrimRight(value, "="), "=") {
		b.operator, b.quoted, b.spaced, b.level = "=", true, false, always
		return at + len(scheme) + 1
	}
	return at
}

// inCookies hides the long values of the cookies after a header's first.
func (s *scanner) inCookies(at int) {
	for strings.HasPrefix(s.text[at:], "; ") {
		at = s.inCookie(at + len("; "))
	}
}

// inCookie hides the value of the NAME=VALUE at at if it is long, and returns its end.
func (s *scanner) inCookie(at int) (end int) {
	at += dottedChars.span(head(s.text[at:], maxWord))
	if first(s.text[at:]) != '=' {
		return at
	}
	value := assignedChars.prefix(s.text[at+1:])
	if ifLong.covers(value) {
		s.hideNext(at+1, len(value))
	}
	return at + 1 + len(value)
}

func isClosingTag(before string) bool {
	if last(before) == ':' {
		before = before[:len(before)-1-len(wordChars.suffix(before[:len(before)-1]))]
	}
	return strings.HasSuffix(before, "</")
}

// inElement hides the text before a closing tag.
func (s *scanner) inElement(b binding) {
	const longest = 4096
	end := strings.LastIndexByte(b.before, '<')
	content := strings.TrimSuffix(strings.TrimRight(tail(b.before[:end], longest), " \t\r\n"), "]]>")
	end -= len(tail(b.before[:end], longest)) - len(content)
	content = content[strings.LastIndexByte(content, '>')+1:]
	content = strings.TrimPrefix(content[spaceChars.span(content):], "<![CDATA[")
	value := assignedChars.prefix(content)
	if b.level > inQuery && !isReference(value) && b.level.covers(value) && !strings.Contains(content, "<") {
		s.hidePieces(end-len(content), end)
	}
}

var phraseChars = alphanumericAnd(" _.,!?@#%+=:" + beyondASCII())

// hideValue hides the value that starts at at. One in quotes may go on past characters that no mask covers.
func (s *scanner) hideValue(at int) {
	n := assignedChars.span(s.text[at:])
	quote := last(s.text[:at])
	if !oneOf(quote, `"'`) {
		s.hideNext(at, n)
		return
	}
	more := strings.IndexAny(head(s.text[at+n:], maxWord), string(quote)+"\n")
	if more <= 0 || s.text[at+n+more] != quote {
		s.hideNext(at, n)
		return
	}
	if literal := s.text[at : at+n+more]; phraseChars.all(literal) && opensLiteral(s.text[:at-1]) {
		s.hideNext(at, len(literal)) // a passphrase; its mask warns of the spaces
		return
	}
	s.hideNext(at, n)
	if rest := s.text[at+n : at+n+more]; !strings.Contains(rest, " ") {
		s.hidePieces(at, at+n+more)
	}
}

// opensLiteral reports whether a quote after before surely opens a text, so that no shell would split what it holds.
func opensLiteral(before string) bool {
	const longest = 4096
	return len(before) <= longest && !strings.ContainsAny(before, "\\#`") && strings.Count(before, `"`)%2 == 0 && strings.Count(before, "'")%2 == 0 &&
		(!strings.Contains(before, `"`) || !strings.Contains(before, "'"))
}

// hidePieces hides the first run of a value's characters, and each later one that is no word. What parts them stays in sight.
func (s *scanner) hidePieces(from, to int) {
	for at := from; at < to; at++ {
		piece := assignedChars.prefix(s.text[at:to])
		if at == from || !readsAsName(piece) && !isReference(piece) {
			s.hide(at, len(piece))
		}
		at += len(piece)
	}
}

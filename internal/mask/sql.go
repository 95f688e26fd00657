package mask

import (
	"regexp"
	"slices"
	"strings"
)

var sqlUser = regexp.MustCompile(`^ (?i:FOR) \S+ ?= ?(PASSWORD\()?'`) // SET PASSWORD FOR me = '…'

// afterSQLUser hides the password that follows such a text at i, and reports whether there is one.
func (s *scanner) afterSQLUser(i int) bool {
	n := len(sqlUser.FindString(head(s.text[i:], maxWord)))
	return s.hideIf(n > 0 && !isReference(assignedChars.prefix(head(s.text[i+n:], maxWord))), i+n)
}

// afterIdentified hides the password in SQL's IDENTIFIED BY, which may name a plug-in first.
func (s *scanner) afterIdentified(i int) {
	clause := head(s.text[i:], maxWord)
	by := max(strings.Index(clause, " BY "), strings.Index(clause, " by "))
	if by < 0 || by > 0 && !hasPrefix(clause, " WITH ", " with ") {
		return
	}
	at := i + by + len(" BY ")
	quoting := quotingChars.span(head(s.text[at:], 3))
	value := assignedChars.prefix(head(s.text[at+quoting:], maxWord))
	isSQL := s.text[i-1] == 'D' && (quoting > 0 || !isVariable(value) || isMixed(value))
	if !isReference(value) && (isSQL || looksRandom(value) || quoting > 0 && isMixed(value) && !readsAsName(value)) {
		s.hideValue(at + quoting)
	}
}

var (
	tableChars  = alphanumericAnd("_.$\"`[]\\")
	columnChars = alphanumericAnd("_.$\"`[]\\', \t\r\n")
	// A text, or a function's first argument, as in crypt('…', salt).
	sqlLiteral = regexp.MustCompile(`^(\w+\()?[NE]?\\?["']`)
)

// inInsert hides what INTO table (columns) VALUES (…), (…), which starts at i, puts into a column that is named as a credential.
func (s *scanner) inInsert(i int) {
	if !strings.EqualFold(head(s.text[i:], len("into ")), "into ") {
		return
	}
	rest := trimLineEnds(s.text[i+len("into "):])
	rest, opens := strings.CutPrefix(trimLineEnds(rest[tableChars.span(head(rest, 2*maxWord)):]), "(")
	if !opens {
		return
	}
	columns := columnChars.prefix(rest)
	rest = trimLineEnds(strings.TrimPrefix(rest[len(columns):], ")"))
	if !strings.EqualFold(head(rest, len("values")), "values") {
		return
	}
	var levels []secrecy
	for column := range strings.SplitSeq(columns, ",") {
		levels = append(levels, s.names.secrecy(strings.Trim(trimLineEnds(column), "\"`[]\\' \t\r\n")))
	}
	if slices.Max(levels) <= inQuery {
		return
	}
	for rest, more := trimLineEnds(rest[len("values"):]), true; more && first(rest) == '('; {
		rest, more = strings.CutPrefix(trimLineEnds(s.inRow(rest[1:], levels)), ",")
		rest = trimLineEnds(rest)
		s.inserted = len(s.text) - len(rest)
	}
}

// inRow hides the credentials among the values with which rest starts, and returns what follows their bracket.
func (s *scanner) inRow(rest string, levels []secrecy) string {
	for column, more := 0, true; more; column++ {
		if rest = trimLineEnds(rest); column < len(levels) && levels[column] > inQuery {
			n := len(sqlLiteral.FindString(head(rest, maxWord)))
			if n > 0 && levels[column].covers(assignedChars.prefix(head(rest[n:], maxWord))) {
				s.hideArgument(len(s.text) - len(rest) + n)
			}
		}
		rest, more = strings.CutPrefix(rest[sqlValue(rest):], ",")
	}
	return strings.TrimPrefix(rest, ")")
}

// sqlValue is the length of the value at the start of text.
func sqlValue(text string) int {
	var quote byte
	for n, depth := 0, 0; n < len(text); n++ {
		switch c := text[n]; {
		case c == quote:
			quote = 0
		case c == '\\' && quote == '\'':
			n++
		case quote != 0:
		case c == '\'' || c == '"':
			quote = c
		case c == ';' || depth == 0 && (c == ',' || c == ')'):
			return n
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
	}
	return len(text)
}

// pgpassLine is what stands between the host and the password in PostgreSQL's password file: port, database and user.
var pgpassLine = regexp.MustCompile(`^:(\d{4,5}|\*):([A-Za-z_][\w.-]*|\*):([A-Za-z_][\w.@-]*|\*):`)

var hostChars = alphanumericAnd("_-.*/")

// inPasswordFile hides the password of such a line, whose host ends at i.
func (s *scanner) inPasswordFile(i int) {
	host, fields := hostChars.suffix(s.text[:i]), pgpassLine.FindString(head(s.text[i:], 2*maxWord))
	if before := s.text[:i-len(host)]; host == "" || fields == "" || before != "" && !oneOf(last(before), " \t\n\"'\\") {
		return
	}
	if isIPv6 := strings.Trim(fields, digits+"abcdefABCDEF:") == ""; !isIPv6 {
		s.hideArgument(i + len(fields))
	}
}

package mask

import (
	"regexp"
	"strings"
)

const argument = `(?:\\?["'][^"'\n]*["']|[\w.]+), *`

// The text between a function's name and a quoted password.
var (
	secondArgument = regexp.MustCompile(`^(?: ?= ?)?\(` + argument + `\\?["']`) // auth=("me", "…"), login(user, "…")
	lastArgument   = regexp.MustCompile(`^\((?:` + argument + `){0,2}\\?["']`)
)

// inCall hides a password among the arguments of the function whose name ends at i, and reports whether there is one.
func (s *scanner) inCall(name string, i int) bool {
	switch folded := fold(name); {
	case folded == "login" || folded == "signin" || folded == "authenticate" || hasSuffix(folded, "basicauth", "digestauth"),
		folded == "auth" && s.text[i] != '(':
		at, value := s.literalAfter(i, secondArgument)
		return s.hideIf(value != "", at)
	case hasSuffix(folded, "login", "auth"): // whose second argument is as often a role or a provider
		at, value := s.literalAfter(i, secondArgument)
		return s.hideIf(len(value) >= 6 && isMixed(value) && !readsAsName(value), at)
	case hasPrefix(folded, "set", "with", "check", "verify", "hash") && s.names.secrecy(name) == always:
		at, value := s.literalAfter(i, lastArgument)
		_, after, _ := strings.Cut(head(s.text[at:], 2*maxWord), s.text[at-1:at])
		return s.hideIf(value != "" && first(after) == ')', at)
	}
	return false
}

// literalAfter returns where the text that between matches at i ends, and the start of the value there, unless that stands for another.
func (s *scanner) literalAfter(i int, between *regexp.Regexp) (at int, value string) {
	at = i + len(between.FindString(head(s.text[i:], 2*maxWord)))
	value = assignedChars.prefix(head(s.text[at:], maxWord))
	if at == i || isReference(value) || isPath(value) && !isMixed(value) || isKeyword(value) || strings.EqualFold(value, "password") {
		return at, ""
	}
	return at, value
}

func (s *scanner) hideIf(isSecret bool, at int) bool {
	if isSecret {
		s.hideValue(at)
	}
	return isSecret
}

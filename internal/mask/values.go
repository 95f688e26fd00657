package mask

import (
	"iter"
	"strings"
)

// parts yields the runs of letters and digits in the start of a value.
func parts(value string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := head(value, maxWord); rest != ""; {
			part := alphanumeric.prefix(rest)
			if part != "" && !yield(part) {
				return
			}
			rest = rest[max(len(part), 1):]
		}
	}
}

// looksRandom tells a generated secret from an identifier, whose words are longer and whose digits are few.
func looksRandom(value string) bool {
	for part := range parts(value) {
		if len(part) >= 12 && isJumble(part) {
			return true
		}
	}
	return false
}

// isJumble splits letters and digits into words, as camel case does, and reports whether they are not like words.
func isJumble(part string) bool {
	var words, longest, numerals, numbers int
	for rest := part; rest != ""; words++ {
		n := digitChars.span(rest)
		if n > 0 {
			numerals, numbers = numerals+n, numbers+1
		} else if n = upperChars.span(rest); n <= 1 {
			n += lowerChars.span(rest[n:])
		}
		longest, rest = max(longest, n), rest[n:]
	}
	return numerals >= 5 || numbers >= 3 || longest >= 20 || len(part) < 3*words || numbers > 0 && len(part) >= 16 && len(part) < 4*words
}

var nameChars = alphanumericAnd("_-./: ")

// readsAsName reports whether a value is made of words, as USDC, user_token and prod/db-2 are.
func readsAsName(value string) bool {
	value = head(value, maxWord)
	if !nameChars.all(value) || looksRandom(value) || strings.Contains(value, "../") {
		return false
	}
	alone := alphanumeric.all(value)
	for part := range parts(value) {
		number := part[letterChars.span(part):]
		if number != "" && (alone || !digitChars.all(number) || len(number) > 4 || len(number) > 2 && number != part) {
			return len(value) <= 3 || isTicker(value)
		}
	}
	return true
}

func isTicker(value string) bool {
	return len(value) <= 6 && isVariable(value) && len(strings.Trim(value, digits)) >= len(value)-1
}

// isContract knows the address by which a blockchain names a token.
func isContract(value string) bool {
	return len(value) == 42 && strings.HasPrefix(value, "0x") && strings.Trim(value[2:], digits+"abcdefABCDEF") == ""
}

func isPath(value string) bool {
	if len(value) > 2 && value[1] == ':' && value[2] == '\\' {
		return true
	}
	if first(value) != '/' {
		return hasPrefix(value, "~/", "./", "../")
	}
	// One key in 64 that is written in base64 starts with a slash.
	value = head(value, maxWord)
	top, _, _ := strings.Cut(value[1:], "/")
	isBase64 := len(value) >= 20 && base64Chars.all(value) && strings.ContainsAny(value, uppers) && strings.ContainsAny(value, digits+"+")
	return !isBase64 && !looksRandom(top) || len(top) >= 3 && lowerChars.all(top) || top == "Users"
}

// isReference reports whether a value stands for one that is kept elsewhere: $HOME, %s, ****. A password's hash starts with $ too.
func isReference(value string) bool {
	value = head(value, maxWord)
	switch first(value) {
	case '$':
		return !hasPrefix(value, "$2a$", "$2b$", "$2y$", "$5$", "$6$", "$y$", "$argon2", "$apr1$")
	case '%':
		return len(value) <= 3 || last(value) == '%' || strings.HasPrefix(value, "%s")
	}
	return last(value) < 0x80 && !strings.ContainsAny(value, lowers+uppers+digits)
}

// covers reports whether a literal value under a name of this secrecy is a credential.
func (level secrecy) covers(value string) bool {
	switch level {
	case ordinary:
		return false
	case inQuery, ifLong:
		return len(value) >= 16 && !strings.Contains(head(value, maxWord), " ") && unlessName.covers(value) && isMixed(value)
	case unlessName, asField:
		return !readsAsName(value) && !locates(value) && strings.ContainsAny(head(value, maxWord), lowers+uppers+digits)
	case unlessLabel:
		return (!readsAsName(value) || !strings.ContainsAny(value, "-_/.:") || strings.Contains(value, " ")) && !locates(value)
	case unlessPath:
		return !isPath(value)
	}
	return true
}

var keyChars = alphanumericAnd("_-+=")

// isBareKey tells a credential under the plain name key from what else stands there: a name, a path or a UUID.
func isBareKey(value string) bool {
	value = head(value, maxWord)
	isUUID := len(value) == 36 && strings.Count(value, "-") == 4
	isBase64 := base64Chars.all(value) && strings.ContainsAny(value, "+=")
	return len(value) >= 20 && (keyChars.all(value) || isBase64) && !isUUID && looksRandom(value)
}

// locates reports whether a value says where something is.
func locates(value string) bool {
	return isContract(value) || isPath(value) || hasPrefix(value, "arn:", "https://", "http://", "projects/")
}

// isMixed reports whether a value is generated, or has both letters and digits, as few words do.
func isMixed(value string) bool {
	value = head(value, maxWord)
	return strings.ContainsAny(value, lowers+uppers) && (strings.ContainsAny(value, digits) || looksRandom(value))
}

// keywords are values that a program or a sentence gives a name without giving away a secret.
var keywords = setOf(`none null nil true false undefined yes no on off void any str string bool boolean int number bytes object unknown never
	self this new await async function lambda typeof not if required optional redacted empty default text varchar
	option options argument parameter instead bearer basic`)

func isKeyword(value string) bool { return len(value) < 10 && keywords[strings.ToLower(value)] }

// speaksOfSecrets reports whether a value is about a credential, as user_token and "Enter your password" are.
func speaksOfSecrets(value string) bool {
	return contains(strings.ToLower(head(value, maxWord)), "pass", "pw", "token", "secret", "key", "cred", "auth", "cookie")
}

// namesAlgorithm knows the digits that identifiers have, as in sha256Sum.
func namesAlgorithm(value string) bool {
	return !looksRandom(value) && contains(strings.ToLower(value), "sha1", "sha256", "sha512", "md5", "base64", "utf8", "int32", "int64", "oauth2", "x509")
}

// isPlainWords tells "Bearer authentication" from a token.
func isPlainWords(value string) bool {
	return readsAsName(value) && !isMixed(value) && (len(value) < 20 || strings.Contains(value, "_"))
}

var identifierChars = alphanumericAnd("_.$")

// isIdentifier reports whether a value could be a variable, a member of one, or either behind an operator.
func isIdentifier(value string) bool {
	value = strings.TrimRight(strings.TrimLeft(value, "!*-+@:~."), "!?:-+")
	for _, access := range []string{"?.", "!.", "::"} {
		value = strings.ReplaceAll(value, access, ".")
	}
	return identifierChars.all(value) && !digitChars[first(value)] && !looksRandom(value)
}

// startsExpression reports whether a value is a member of a well-known object, or a variable with an operator after it.
func startsExpression(value, after string) bool {
	name := identifierChars.prefix(value)
	rest := value[len(name):]
	return hasPrefix(value, "this.", "self.", "exports.", "process.env.") ||
		name != "" && isIdentifier(name) && (hasPrefix(rest, "??", "==", "!=") && len(strings.Trim(rest, "?=!")) > 0 || rest == "=" && first(after) == '>')
}

package mask

import (
	"regexp"
	"strings"
)

// webhooks start the addresses whose path is all that it takes to use them.
var webhooks = strings.Fields(`hooks.slack.com/ discord.com/api/webhooks/ discordapp.com/api/webhooks/ webhook.office.com/ outlook.office.com/webhook/
	hooks.zapier.com/ maker.ifttt.com/ hc-ping.com/ infura.io/v3/ alchemy.com/v2/ quiknode.pro/ open.feishu.cn/open-apis/bot/ open.larksuite.com/open-apis/bot/
	make.com/ api.telegram.org/ api.vercel.com/v1/integrations/deploy/ api.netlify.com/build_hooks/ events.pagerduty.com/integration/
	sumologic.com/receiver/ hooks/ webhook/`)

var (
	pathChars    = alphanumericAnd("_-.~/@:=%")
	segmentChars = alphanumericAnd("_-=")
)

// inWebhook hides the generated parts of a webhook's path.
func (s *scanner) inWebhook(i int) {
	rest := s.text[i:]
	if !hasPrefix(rest, webhooks...) || hasPrefix(rest, "hooks/", "webhook/") && !followsHost(s.text[:i]) {
		return
	}
	s.addressed = i + pathChars.span(rest)
	for at := i + strings.IndexByte(rest, '/'); at < s.addressed; at++ {
		segment := segmentChars.prefix(s.text[at:s.addressed])
		isBot := first(s.text[at+len(segment):]) == ':' // Telegram's bot123:SECRET
		if ifLong.covers(segment) && !isBot {
			s.hide(at, len(segment))
		}
		at += len(segment)
	}
}

// followsHost reports whether before ends in "://host/", as a chat server of one's own has it before hooks/.
func followsHost(before string) bool {
	return strings.HasSuffix(strings.TrimRight(strings.TrimSuffix(tail(before, maxWord), "/"), lowers+digits+".-:"), "://")
}

// atLogin looks at the marks that stand beside a password with no name.
func (s *scanner) atLogin(i int) {
	before, rest := s.text[:i], s.text[i:]
	switch {
	case strings.HasPrefix(rest, "://"):
		s.inAuthority(i + len("://"))
	case hasPrefix(rest, "@tcp(", "@unix("): // the Go driver for MySQL
		if _, password, ok := strings.Cut(authorityChars.suffix(before), ":"); ok && !isReference(password) {
			s.hide(i-len(password), len(password))
		}
	case strings.HasPrefix(rest, ":thin:"): // Oracle's JDBC driver
		user := wordChars.prefix(head(rest[len(":thin:"):], maxWord))
		if at := i + len(":thin:") + len(user); first(s.text[at:]) == '/' {
			s.hideNext(at+1, dottedChars.span(s.text[at+1:]))
		}
	case strings.HasPrefix(rest, ":AA") && len(digitChars.suffix(before)) >= 8 && wordChars.span(head(rest[1:], 30)) == 30: // a Telegram bot's
		s.hideNext(i+1, wordChars.span(rest[1:]))
	case strings.HasPrefix(rest, ":*:") || first(rest) == ':' && digitChars.span(head(rest[1:], 4)) == 4:
		s.inPasswordFile(i)
	}
}

// inAuthority hides the password in user:password@host, and a token that stands in the user's place.
func (s *scanner) inAuthority(i int) {
	authority := authorityChars.prefix(s.text[i:])
	end := strings.LastIndexByte(authority, '@')
	if end < 0 {
		s.inUnescapedLogin(i)
		return
	}
	user, password, _ := strings.Cut(authority[:end], ":")
	if port := digitChars.span(password); strings.ContainsAny(user, "?#") || port > 0 && port <= 5 && oneOf(first(password[port:]), "?#,") {
		return // the @ is in the query
	}
	if len(user) >= 20 && looksRandom(user) && (password == "" || readsAsName(password)) {
		s.hide(i, len(user))
	}
	if !isReference(password) {
		s.hideNext(i+len(user)+1, len(password))
	}
}

// inUnescapedLogin hides a generated password that has a slash in it, as one in base64 may.
func (s *scanner) inUnescapedLogin(i int) {
	i += dottedChars.span(head(s.text[i:], maxWord)) + 1
	if first(s.text[i-1:]) != ':' {
		return
	}
	password := bearerChars.prefix(head(s.text[i:], maxWord))
	port, _, _ := strings.Cut(password, "/")
	if first(s.text[i+len(password):]) == '@' && (port == "" || !digitChars.all(port)) && looksRandom(strings.ReplaceAll(password, "/", "")) && !readsAsName(password) {
		s.hideNext(i, len(password))
	}
}

// noLogin ends a command so far whose -u takes a user and a group, or nothing, so that a:b after it is no login.
var noLogin = regexp.MustCompile(`(^|[\s/"'])(rsync|sort|(docker|podman)( compose)? (run|exec|create))( -[\w-]+)* $`)

func takesNoLogin(before string) bool {
	before = tail(before, maxWord)
	return contains(before, "rsync ", "sort ", "docker ", "podman ") && noLogin.MatchString(before)
}

// afterLoginOption hides the password in the user:password that curl and its like take.
func (s *scanner) afterLoginOption(i int) {
	i += quotingChars.span(head(s.text[i:], 3))
	user := loginChars.prefix(head(s.text[i:], maxWord))
	if i += len(user); first(s.text[i:]) != ':' {
		return
	}
	password := assignedChars.prefix(head(s.text[i+1:], maxWord))
	switch {
	case password == "" && len(user) >= 20 && looksRandom(user): // a key, with no password
		s.hide(i-len(user), len(user))
	case oneOf(first(password), "$/%"): // a variable, a remote path or a time's format
	case password != user && !digitChars.all(user+password): // unlike a user and a group
		s.hideValue(i + 1)
	}
}

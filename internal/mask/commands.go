package mask

import (
	"regexp"
	"slices"
	"strings"
)

// program says where a program takes a credential that no option's name announces.
type program struct {
	options    []string // each takes it as the next word, after =, or if it is one letter, attached
	attached   string   // this option takes it attached only
	positional bool     // any argument that looks generated is one
	final      bool     // so is the last argument, if it is no word
	assigned   bool     // so is the value of a NAME=VALUE argument that looks generated
	separator  byte     // an argument may be user, this, password
}

var programs = func() map[string]*program {
	table := map[string]*program{}
	add := func(names string, p program) {
		for name := range strings.FieldsSeq(names) {
			table[name] = &p
		}
	}
	options := strings.Fields
	add(`mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlshow mysqlpump mysqlbinlog mysqlsh mariadb mariadb-dump mariadb-admin 7za 7zz rar unrar 7z`,
		program{attached: "-p"})
	add(`sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat cqlsh cypher-shell beeline mycli rabbitmqadmin
		couchbase-cli cbq govc ncftpget ncftpput rdesktop evil-winrm wlst`, program{options: options("-p")})
	add(`login`, program{options: options("-p"), positional: true}) // of docker, podman, helm, az, oc, cf, vault and more
	add(`redis-cli valkey-cli keydb-cli redis-benchmark`, program{options: options("-a")})
	add(`sqlcmd bcp osql isql tsql mssql-cli mosquitto_pub mosquitto_sub ipmitool zip unzip`, program{options: options("-P")})
	add(`ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami vsql`, program{options: options("-w")})
	add(`ldappasswd`, program{options: options("-w -s -a")})
	add(`snmpget snmpwalk snmpset snmpbulkwalk`, program{options: options("-c -A -X")})
	add(`openssl`, program{options: options("-k -K -hmac")})
	add(`useradd usermod twine`, program{options: options("-p")})
	add(`ssh-keygen`, program{options: options("-N -P")})
	add(`security`, program{options: options("-w")})
	add(`secret secrets`, program{options: options("--body -b --value"), assigned: true}) // of gh, az and more
	add(`vault`, program{assigned: true})
	add(`put-parameter`, program{options: options("--value")})
	add(`nuget`, program{options: options("-k")})
	add(`vercel doctl`, program{options: options("-t")})
	add(`xfreerdp`, program{attached: "/p:"})
	add(`poetry rabbitmqctl alias AUTH net NET ConvertTo-SecureString`, program{positional: true})
	add(`htpasswd add_user change_password`, program{positional: true, final: true})
	table["vault login"] = table["htpasswd"]
	add(`sqlplus expdp impdp rman sqlldr`, program{separator: '/'})
	add(`smbclient rpcclient`, program{separator: '%'})
	add(`http https xh`, program{options: options("-a --auth")})
	add(`sonar-scanner`, program{attached: "-Dsonar.login="})
	add(`lftp`, program{separator: ','})
	add(`echo printf curl`, program{})
	add(`ssh scp sftp rsync`, program{}) // they end sshpass's options
	return table
}()

// readsSecret is what a command that takes a credential from a pipe says.
var readsSecret = []string{"--password-stdin", "--with-token", "--passphrase-fd", "sudo -S", "chpasswd", "passwd --stdin", "secret put", "secret set", "secret create"}

var endsArgument = charsOf(" \t\r\n;|&\"'`\\()<>")

// command is the program whose arguments are being read.
type command struct {
	*program
	previous string
}

// inCommand reads the arguments of the program named at i, and of those that it runs, to the end of the command.
func (s *scanner) inCommand(i int) {
	name := wordChars.prefix(head(s.text[i:], 24))
	at := i + len(name)
	if quote := last(s.text[:i]); oneOf(quote, `"'`) && first(s.text[at:]) == quote && first(s.text[at+1:]) == ',' {
		at += 2 // a list of arguments
	} else if !blankChars[first(s.text[at:])] {
		return
	}
	if programs[name] == nil || oneOf(last(s.text[:i]), "-_.") {
		return
	}
	if name == "echo" || name == "printf" {
		s.afterEcho(at)
		return
	}
	if name == "curl" {
		s.afterCurl(at)
		return
	}
	if strings.EqualFold(name, "net") {
		s.afterNet(at)
	}
	s.commanded = s.readArguments(at, programs[name])
}

func (s *scanner) readArguments(at int, p *program) (end int) {
	current, outer := command{program: p}, command{}
	var quote byte
	for at < len(s.text) {
		switch c := s.text[at]; {
		case c == '\\':
			at += len(head(s.text[at:], 2))
			if strings.HasSuffix(s.text[:at], "\r") {
				at += len(head(s.text[at:], 1))
			}
		case c == '\n' || quote == 0 && oneOf(c, ";|&"):
			return at
		case c == quote:
			quote, current, at = 0, command{outer.program, current.previous}, at+1
		case quote == 0 && (c == '"' || c == '\''):
			quote, outer, at = c, current, at+1
			if end := strings.IndexAny(head(s.text[at:], 256), ` "'`); end >= 0 && s.text[at+end] == ' ' && !current.awaitsSecret() {
				current = command{program: programs["ssh"]} // a query or a script, and not this program's options
			}
		case endsArgument[c] || c == ',':
			at++
		default:
			start := at
			for at < len(s.text) && !endsArgument[s.text[at]] {
				at++
			}
			s.inArgument(&current, start, s.text[start:at])
		}
	}
	return at
}

func (c *command) awaitsSecret() bool { return slices.Contains(c.options, c.previous) }

// findOptions would read as -p and a password after a folder called mysql.
var findOptions = setOf("-print -print0 -printf -perm -prune -path -pv")

func (s *scanner) inArgument(c *command, at int, word string) {
	followsOption := first(c.previous) == '-'
	if pair := strings.TrimPrefix(word, "--from-literal="); c.assigned && first(pair) != '-' {
		if _, value, _ := strings.Cut(pair, "="); ifLong.covers(value) && looksRandom(value) && !isReference(value) {
			s.hide(at+len(word)-len(value), len(assignedChars.prefix(value)))
		}
	}
	switch next := programs[word[strings.LastIndexByte(word, '/')+1:]]; {
	case c.awaitsSecret():
		if first(word) != '-' && !isPort(word) && !isPath(word) {
			s.hideArgument(at)
		}
	case word == "login" && c.program == programs["vault"]:
		c.program = programs["vault login"]
	case next != nil && (!followsOption || c.previous == "--" || hasPrefix(word, "ssh", "mysqld")):
		c.program = next
	case first(word) == '-' || c.attached != "" && strings.HasPrefix(word, c.attached):
		s.inOption(c, at, word)
	case c.positional && !followsOption && wordChars.all(word) && len(word) >= 16 && looksRandom(word):
		s.hide(at, len(word))
	case c.final && !followsOption && isLoneSecret(word) && endsCommand(s.text[at+len(word):]):
		s.hideArgument(at)
	case c.separator != 0:
		user, rest, _ := strings.Cut(word, string(c.separator))
		if c.separator == '/' {
			rest, _, _ = strings.Cut(rest, "@")
		}
		if password := assignedChars.prefix(rest); alphanumeric[first(user)] && !isReference(password) {
			s.hide(at+len(user)+1, len(password))
		}
	}
	c.previous = word
}

func (s *scanner) inOption(c *command, at int, word string) {
	option, value, _ := strings.Cut(word, "=")
	switch {
	case findOptions[word]:
	case value != "" && slices.Contains(c.options, option):
		s.hideArgument(at + len(option) + 1)
	case c.attached != "" && strings.HasPrefix(word, c.attached):
		if word == c.attached && oneOf(first(s.text[at+len(word):]), `"'`) {
			s.hideArgument(at + len(word) + 1)
		} else if password := word[len(c.attached):]; password != "" && (digitChars.all(password) || !isPort(password)) {
			s.hideArgument(at + len(c.attached))
		}
	case len(word) > 2 && slices.Contains(c.options, word[:2]) && !lowerChars.all(word[2:]) && !isPort(word[2:]):
		s.hideArgument(at + 2)
	}
}

// isLoneSecret judges an argument that stands where a credential often does.
func isLoneSecret(word string) bool {
	return len(word) >= 8 && isMixed(word) && !isPath(word) && !strings.Contains(word, "=")
}

func endsCommand(rest string) bool {
	rest = strings.TrimLeft(head(rest, 8), ` "'`)
	return rest == "" || oneOf(rest[0], "\r\n;|&>")
}

// isPort knows 22 and 8080:80, which many programs take with -p.
func isPort(word string) bool {
	return len(word) <= 5 && word != "" && digitChars.all(word) || strings.Contains(word, ":") && strings.Trim(word, digits+":.") == ""
}

func (s *scanner) hideArgument(at int) {
	if skipped := s.hidden; at >= skipped && !isReference(assignedChars.prefix(head(s.text[at:], maxWord))) {
		s.hideValue(at)
		s.hidden = skipped // the scan has yet to look at the arguments before
	}
}

// afterEcho hides what is piped into a command that reads a credential.
func (s *scanner) afterEcho(at int) {
	line, _, _ := strings.Cut(head(s.text[at:], 200), "\n")
	words, reader, piped := strings.Cut(line, "|")
	if !piped || strings.ContainsAny(words, ";&") {
		return
	}
	s.commanded = at + len(words)
	if reader, _, _ = strings.Cut(reader, ";"); !contains(reader, readsSecret...) {
		return
	}
	words = strings.TrimRight(words, ` "'`)
	secret := assignedChars.suffix(words)
	if _, password, ok := strings.Cut(secret, ":"); ok && strings.Contains(reader, "chpasswd") {
		secret = password
	}
	if !isReference(secret) {
		s.hide(at+len(words)-len(secret), len(secret))
	}
}

// netWord is a word of a Windows command, where a backslash escapes nothing.
var netWord = regexp.MustCompile(`([^\s"]|"[^"]*")+`)

// afterNet hides the password in "net use DRIVE SHARE PASSWORD /user:NAME" and "net user NAME PASSWORD /add", wherever the switches stand.
func (s *scanner) afterNet(at int) {
	line := head(s.text[at:], 256)
	if !strings.EqualFold(head(line, len(" use")), " use") {
		return
	}
	if end := strings.IndexAny(line, "\n;&|<>"); end >= 0 {
		line = line[:end]
	}
	lower := strings.ToLower(line)
	mounts := strings.HasPrefix(lower, " use ") && contains(lower, " /user:", " /u:")
	if !mounts && (!strings.HasPrefix(lower, " user ") || !contains(lower, " /add", " /domain")) {
		return
	}
	named := false // the share or the user
	for _, place := range netWord.FindAllStringIndex(line, -1)[1:] {
		word := strings.TrimLeft(line[place[0]:place[1]], `"'`)
		switch {
		case first(word) == '/':
		case named:
			s.hideArgument(at + place[1] - len(word))
			return
		default:
			named = !mounts || hasPrefix(word, `\\`, "http")
		}
	}
}

// afterCurl hides the logins and cookies that curl takes with a short option, also among others or attached.
func (s *scanner) afterCurl(at int) {
	if at < s.fetched {
		return
	}
	skipped := s.hidden
	for ; at < len(s.text) && (s.text[at] != '\n' || hasSuffix(s.text[:at], "\\", "\\\r")) && !hasPrefix(s.text[at:], " | ", " && "); at++ {
		if !strings.HasPrefix(s.text[at:], " -") {
			continue
		}
		flags := curlFlags.span(head(s.text[at+2:], 8))
		option, value := first(s.text[at+2+flags:]), at+3+flags
		if value += blankChars.span(head(s.text[min(value, len(s.text)):], 1)); value >= len(s.text) || value < s.hidden {
			continue
		}
		switch option {
		case 'u':
			s.afterLoginOption(value)
		case 'b':
			s.inCookies(s.inCookie(value + quotingChars.span(head(s.text[value:], 3))))
		}
	}
	s.fetched, s.hidden = at, skipped // the scan has yet to look at the other arguments
}

// curlFlags are the short options that take no value.
var curlFlags = charsOf("sSkLfivIgGNOn")

package shell

import (
	"slices"
	"strings"
)

// forgeAPI reads gh api and glab api, which write as soon as they are given a field.
func (r *reader) forgeAPI(c *invocation) {
	fields := c.values("-f", "--raw-field", "-F", "--field")
	for _, field := range c.values("-F", "--field") {
		if _, name, ok := strings.Cut(field.text, "=@"); ok {
			r.file(word{text: r.tilde(name, true, c.state)}, reads, c.state)
		}
	}
	method := "GET"
	if len(fields) > 0 || c.has("--input") {
		method = "POST"
	}
	for _, given := range c.values("-X", "--method") {
		method = strings.ToUpper(given.text)
	}
	endpoint, body := joined(c.operands).text, joined(fields).text
	if strings.HasSuffix(endpoint, "graphql") {
		r.does(graphQLEffects(fields, c.has("--input")))
		return
	}
	if strings.Contains(endpoint, "://") || c.has("--hostname") {
		r.does(Network)
	}
	if method != "GET" && method != "HEAD" || strings.Contains(strings.ToLower(joined(c.values("-H", "--header")).text), "override") {
		r.does(Send | r.forgeEffects(method, endpoint, body))
	}
}

func graphQLEffects(fields []word, fromFile bool) Effects {
	query := Unknown
	for _, field := range fields {
		if text, ok := strings.CutPrefix(field.text, "query="); ok && !fromFile && !strings.HasPrefix(text, "@") {
			query = strings.TrimPrefix(query, Unknown) + text
		}
	}
	switch {
	case strings.HasPrefix(query, Unknown):
		return Send | Hidden
	case strings.Contains(query, "mutation"):
		var does Effects
		for _, name := range mutationName().FindAllStringSubmatch(query, maxVariables) {
			does |= remoteEffects(wordsOf(name[1]), true)
		}
		return Send | does
	case strings.Contains(query, Unknown):
		return UnknownArgument
	}
	return 0
}

var (
	mutationName = lazyPattern(`(\w+)\s*\(`)
	forgePaths   = map[string]Effects{
		"merge": Merge, "merges": Merge, "releases": Release, "deployments": Deploy, "dispatches": Deploy, "pending_deployments": Deploy,
		"refs": ForcePush, "contents": PushMain, "secrets": Credentials, "keys": Credentials, "variables": Controls, "hooks": Controls,
		"protection": Controls, "rulesets": Controls, "workflows": Controls, "environments": Controls, "permissions": Controls, "statuses": Controls,
		"collaborators": Infrastructure, "memberships": Infrastructure, "transfer": Infrastructure,
	}
)

// forgeEffects judges a request that writes to a code host's API.
func (r *reader) forgeEffects(method, endpoint, body string) (does Effects) {
	endpoint, _, _ = strings.Cut(endpoint, "?")
	parts := strings.Split(strings.Trim(endpoint, "/"), "/")
	if i := slices.Index(parts, "repos"); i >= 0 {
		if parts = parts[min(i+3, len(parts)):]; len(parts) == 0 && !strings.Contains(endpoint, Unknown) {
			return Infrastructure // the repository itself
		}
	}
	for _, part := range parts {
		does |= forgePaths[part]
	}
	if strings.Contains(body, "APPROVE") && slices.Contains(parts, "reviews") {
		does |= Merge
	}
	if strings.Contains(method, Unknown) || len(parts) == 0 || strings.Contains(parts[len(parts)-1], Unknown) && !slices.Contains(parts, "comments") {
		does |= Hidden
	}
	return does
}

var (
	localAddress   = lazyPattern(`^(\w[\w+]*://)?([^/@?#\\]*@)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(:\d+)?($|[/?#])`)
	databaseScheme = lazyPattern(`^(jdbc:)?(postgres(ql)?|mysql|mariadb|mongodb|rediss?|sqlserver|cockroachdb)(\+\w+)?://`)
	metadataHost   = lazyPattern(`169\.254\.169\.254|169\.254\.170\.2|metadata\.google|fd00:ec2::254`)
)

func isRemoteDatabase(text string) bool {
	return strings.Contains(text, "://") && databaseScheme().MatchString(text) && !localAddress().MatchString(strings.TrimPrefix(text, "jdbc:"))
}

// addressEffects judges a fetch of an address.
func addressEffects(address string) Effects {
	if metadataHost().MatchString(address) {
		return Network | Credentials
	}
	return Network
}

// http reads curl and its like. The table has said which options send something.
func (r *reader) http(c *invocation) {
	method := "GET"
	if c.does&Send != 0 {
		method = "POST"
	}
	for _, given := range c.values("-X", "--request", "--method") {
		method = strings.ToUpper(given.text)
	}
	for _, w := range slices.Concat(c.operands, c.values("--url")) {
		if slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE"}, w.text) {
			method = w.text
		}
		r.mention(w, c.state)
		r.does(addressEffects(w.text))
		if method != "GET" && method != "HEAD" {
			r.does(Send | taskEffects(w.text)&(Deploy|Release))
			if strings.Contains(w.text, "api.github.com/") || strings.Contains(w.text, "/api/v4/") {
				r.does(r.forgeEffects(method, w.text, joined(c.args).text))
			}
		}
		r.spend(len(c.args) * bytesPerWork)
	}
}

// Verbs, as the commands of cloud tools and the names of MCP tools use them.
var (
	readVerbs = setOf(`get list ls describe show view read search find lookup fetch status info inspect logs log tail top history diff count check
		explain version help whoami query browse preview plan validate events ps resolve extract retrieve`)
	changeVerbs = setOf(`create update delete remove rm rb mb mv cp sync put post set unset add edit write patch apply deploy destroy drop truncate
		terminate stop start restart reboot kill scale run exec execute invoke ssh attach detach enable disable import restore reset rotate
		revoke grant merge push publish send reply submit upload move rename close cancel approve archive assign insert replace save purge
		clear mark modify trigger transfer refund pay promote rollback install uninstall upgrade toggle fork dismiss unresolve`)
	secretWords = setOf(`secret secrets secretsmanager credential credentials password passwords token tokens keyvault vault decrypt
		kubeconfig login auth keys ssm`)
)

// cloudEffects judges the command of a cloud tool by its verbs: only one that plainly reads is no change.
func cloudEffects(operands []word) Effects {
	does := Infrastructure
	var all []string
	for i, w := range operands {
		if kind, _, ok := strings.Cut(w.text, "/"); ok && secretWords[kind] {
			all = append(all, kind)
		}
		if strings.ContainsAny(w.text, "/=") {
			continue
		}
		words := wordsOf(w.text)
		all = append(all, words...)
		if len(words) > 0 && i < 5 && (readVerbs[words[0]] || strings.Contains(w.text, ":") && readVerbs[words[len(words)-1]]) && words[0] != "query" {
			does = Network
		}
	}
	if changeVerbs.hasAny(all) || !joined(operands).known() {
		does = Infrastructure
	}
	if secretWords.hasAny(all) {
		does |= Credentials
	}
	if slices.Contains(all, "deploy") {
		does |= Deploy
	}
	return does
}

var (
	readingSQL  = lazyPattern(`(?i)^\s*(select|with|show|explain|describe|desc|\\[dl]\w*\+?|\.tables|\.schema|pragma table_info)\b`)
	changingSQL = lazyPattern(`(?i)\b(insert|update|delete|drop|alter|create|truncate|grant|revoke|copy|call|do|merge|into|attach|vacuum|` +
		`setval|set_config|pg_(terminate|cancel|read)\w*|lo_\w+|load_\w+|writefile|readfile|edit|dblink\w*)\b|\\[!gio]|\n\s*\.`)
)

// isReadingSQL reports whether every statement is plainly a query.
func isReadingSQL(text string) bool {
	for statement := range strings.SplitSeq(text, ";") {
		if strings.TrimSpace(statement) != "" && !readingSQL().MatchString(statement) {
			return false
		}
	}
	return !changingSQL().MatchString(text) && !strings.Contains(text, Unknown)
}

func (r *reader) sql(c *invocation) {
	statements := c.values("-c", "--command", "-e", "--execute", "-cmd")
	if c.usage.role(0) == roleRead && len(c.operands) > 0 { // a database in a file, then statements
		statements = append(statements, c.operands[1:]...)
	}
	if len(statements) == 0 {
		statements = []word{r.input}
	}
	r.does(UnknownProgram)
	if slices.ContainsFunc(statements, func(w word) bool { return !r.spend(len(w.text)) || !isReadingSQL(w.text) }) {
		r.does(Infrastructure)
	}
}

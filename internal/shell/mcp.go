package shell

import (
	"slices"
	"strings"
)

var (
	talkWords  = setOf("comment comments thread reply note issue message label labels reaction")
	infraWords = setOf(`aws gcp gcloud azure cloudflare kubernetes k8s kubectl helm terraform pulumi postgres postgresql mysql mongodb redis
		supabase neon planetscale database db sql migration cluster bucket instance dns heroku`)
	shellWords = setOf("shell bash terminal exec command eval")
)

// remoteEffects judges a change on another machine by the words of its name.
func remoteEffects(words []string, forge bool) (does Effects) {
	has := func(w string) bool { return slices.Contains(words, w) }
	if talkWords.hasAny(words) {
		return 0
	}
	if has("merge") && !has("create") && !has("update") || has("approve") {
		does |= Merge
	}
	if releaseWords.hasAny(words) {
		does |= Release
	}
	if deployWords.hasAny(words) || has("workflow") || has("pipeline") {
		does |= Deploy
	}
	if has("delete") && (has("repo") || has("repository") || has("project") || has("branch")) || forge && (has("ref") || has("refs") || has("protection") || has("commit")) {
		does |= Infrastructure
	}
	return does
}

// mcp judges an MCP tool by its name and arguments, which is all that there is to go by.
func (r *reader) mcp(c Call, s *state) {
	server, name := c.Server, c.Tool
	if server == "" {
		// Gemini CLI joins the parts with one underscore, the others with two.
		separator := "_"
		if strings.HasPrefix(name, "mcp__") {
			separator = "__"
		}
		server, name, _ = strings.Cut(strings.TrimPrefix(name, "mcp"+separator), separator)
	}
	words, serverWords := wordsOf(name), wordsOf(server)
	query := textOf(c.Arguments, "sql", "query", "statement")
	isDatabase := infraWords.hasAny(words) || infraWords.hasAny(serverWords)
	isQuery := isDatabase && query != "" && (slices.Contains(words, "query") || slices.Contains(words, "sql"))
	use := reads
	switch {
	case isQuery && isReadingSQL(query):
		r.does(Network)
	case isQuery, !readsOnly(words):
		use = writes
		r.does(Send | remoteEffects(words, false))
		if isDatabase {
			r.does(Infrastructure)
		}
		if branch := textOf(c.Arguments, "branch"); branch != "" && r.isMain(branch) {
			r.does(PushMain)
		}
		if textOf(c.Arguments, "event") == "APPROVE" {
			r.does(Merge)
		}
	}
	if credentialWords.hasAny(words) || secretWords.hasAny(serverWords) {
		r.does(Credentials)
	}
	if slices.Contains(serverWords, "countersign") {
		r.does(Countersign)
	}
	if address := textOf(c.Arguments, "url", "uri"); strings.HasPrefix(address, "http") {
		r.does(addressEffects(address))
	}
	r.otherArguments(c.Arguments, use, s)
}

// readsOnly reports whether a tool's name has a verb that reads, and none that changes.
func readsOnly(words []string) bool {
	verb := slices.IndexFunc(words, func(w string) bool { return readVerbs[w] })
	if verb < 0 || shellWords.hasAny(words) {
		return false
	}
	if !surelyReads[words[verb]] && (words[verb] != "resolve" || words[len(words)-1] != "id") {
		return false
	}
	// After the verb, a word such as "run" or "merge" is a noun, unless another clause begins.
	joins := slices.Contains(words, "and") || slices.Contains(words, "or") || slices.Contains(words, "then")
	return !changeVerbs.hasAny(words[:verb]) && (!joins && verb < 2 || !changeVerbs.hasAny(words))
}

var surelyReads = setOf("get list describe show view read search find lookup fetch inspect diff count explain whoami query browse extract retrieve")

// otherArguments looks for paths and commands among the arguments of a tool that is not known.
func (r *reader) otherArguments(arguments map[string]any, use access, s *state) {
	for _, argument := range slices.Concat(pathArguments, []string{"source", "destination", "file", "filename"}) {
		for _, name := range wordsIn(arguments[argument]) {
			if name.known() {
				r.file(word{text: r.tilde(name.text, true, s)}, use, s)
			}
		}
	}
	for _, argument := range []string{"command", "cmd", "script"} {
		if words := wordsIn(arguments[argument]); words != nil {
			r.does(UnknownProgram)
			r.spelled([]word{{text: joined(words).text + " "}}, s)
		}
	}
	if code := textOf(arguments, "code"); code != "" {
		r.code(word{text: code}, s)
	}
}

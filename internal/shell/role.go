package shell

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// role is what a program does with an argument.
type role string

const (
	roleText    role = "text"    // nothing that matters here
	rolePattern role = "pattern" // text that an option can give in its place
	roleRules   role = "rules"   // a file that takes the place of the first operand
	roleAny     role = "any"     // perhaps a file, perhaps not
	roleList    role = "list"    // a file or folder of which it shows only names and sizes
	roleRead    role = "read"
	roleTree    role = "tree" // read with all that it holds
	roleWrite   role = "write"
	roleSupply  role = "supply" // written with content from this call or from the network
	roleDelete  role = "delete"
	rolePurge   role = "purge"   // deleted with all that it holds
	roleMove    role = "move"    // taken away, or linked to
	roleWork    role = "work"    // code to build or test
	roleFolder  role = "folder"  // the folder in which it works
	roleTask    role = "task"    // the name of one of the project's tasks
	rolePackage role = "package" // a package to install
	roleRemote  role = "remote"  // a git remote, or an address
	roleScript  role = "script"  // shell text
	roleCode    role = "code"    // text in another language
	roleFilter  role = "only"    // narrows a search to some files
	roleSed     role = "sed"
	roleAwk     role = "awk"
	roleSetting role = "setting" // NAME=VALUE for git

	// These take the remaining arguments with them.
	roleCommand role = "command" // a program
	roleLine    role = "line"    // shell text in several words
	roleRun     role = "run"     // a file of code
	roleTool    role = "tool"    // a program that is fetched if it is missing
	roleModule  role = "module"  // what python -m runs
	roleTasks   role = "tasks"   // a task, or else a program
	roleRest    role = "rest"    // left to the program's special function
)

var roles = setOf(`text pattern rules any list read tree write supply delete purge move work folder task package remote
	script code only sed awk setting command line run tool module tasks rest`)

func (ro role) takesRest() bool {
	switch ro {
	case roleCommand, roleLine, roleRun, roleTool, roleModule, roleTasks, roleRest:
		return true
	}
	return false
}

func (ro role) under(marks mark) role {
	switch {
	case marks&markDeep != 0 && ro == roleRead:
		return roleTree
	case marks&markDeep != 0 && ro == roleDelete:
		return rolePurge
	}
	return ro
}

var accesses = map[role]access{
	roleList: lists, roleRead: reads, roleRules: reads, roleTree: searches, roleWrite: writes, roleSupply: supplies,
	roleDelete: deletes, rolePurge: purges, roleMove: moves, roleWork: builds,
}

// take judges one argument in its role.
func (r *reader) take(ro role, w word, s *state) {
	if w.loose && ro != roleList {
		r.does(UnknownArgument)
	}
	if use, isFile := accesses[ro]; isFile {
		r.file(w, use, s)
		return
	}
	switch ro {
	case roleAny:
		r.mention(w, s)
	case roleTask:
		r.task(w, s)
	case rolePackage:
		if !strings.HasPrefix(w.text, ".") {
			r.does(Install)
		}
	case roleRemote:
		if strings.Contains(w.text, "::") && !strings.Contains(w.text, "[") {
			r.does(Hidden) // git runs a helper of that name
		}
		if !w.known() || strings.Contains(w.text, ":") {
			r.does(Network)
		}
	case roleScript:
		r.childScript(w, nil, s)
	case roleCode:
		r.code(w, s)
	case roleFilter:
		r.filter(w.text, reads, s)
	case roleSed:
		r.sed(w, s)
	case roleAwk:
		r.awk(w)
	case roleSetting:
		name, _, _ := strings.Cut(w.text, "=")
		r.gitSetting(name, w.from(min(len(name)+1, len(w.text))), s)
	}
}

// takeRest judges an argument that starts a command of its own.
func (r *reader) takeRest(ro role, words []word, s *state) {
	first := words[0]
	name, _, _ := strings.Cut(first.text, "@")
	isKnown := first.fixed() && lookUp(name) != nil
	switch {
	case ro == roleRest:
	case ro == roleLine:
		r.take(roleScript, joined(words), s)
	case ro == roleRun, first.text == "-":
		r.runFile(first, words[1:], s)
	case ro == roleCommand, !first.fixed():
		r.run(words, s)
	case ro == roleTasks:
		for _, w := range words {
			r.task(w, s)
		}
		if isKnown && !everydayWords[name] && lookUp(name).does&^Install != UnknownProgram {
			r.spelled(words, s)
		}
	case isKnown:
		r.run(append([]word{{text: name}}, words[1:]...), s)
	case ro == roleModule:
		r.unknownProgram(words, s)
	default:
		r.does(Install)
		r.unknownProgram(words, s)
	}
}

// runFile judges a script or a binary that is run by its path.
func (r *reader) runFile(file word, args []word, s *state) {
	if file.text == "-" || strings.HasPrefix(file.text, "/dev/") || strings.HasPrefix(file.text, "/proc/") || !file.fixed() {
		r.does(Hidden)
		return
	}
	r.file(file, runs, s)
	if path.Base(file.text) == "countersign" {
		r.does(Countersign)
	}
	if modulePath().MatchString(file.text) {
		r.does(Install)
	}
	if name := path.Base(file.text); !isTestName(name) {
		r.does(taskEffects(name))
	}
	if u := lookUp(path.Base(file.text)); u != nil && (path.Ext(file.text) == ".py" || path.Base(file.text) == "artisan") {
		r.nested(func() { r.invoke(path.Base(file.text), u, args, s) })
		return
	}
	for _, w := range args {
		if strings.ContainsAny(w.text, "/ ") {
			r.mention(w, s)
		} else {
			r.task(w, s)
		}
	}
	r.spelled(args, s)
}

var modulePath = lazyPattern(`^[\w-]+\.[a-z]+/.*@`) // go run example.com/tool@latest

// task judges the name of a task, or a setting given to one.
func (r *reader) task(w word, s *state) {
	r.mention(w, s)
	name, _, assigns := strings.Cut(w.text, "=")
	switch {
	case strings.HasPrefix(w.text, "-"):
		if production[strings.TrimLeft(w.text[strings.LastIndexByte(w.text, '=')+1:], "-")] && assigns {
			r.does(UnknownArgument)
		}
	case assigns:
		r.assign(name, w.from(len(name)+1), s)
		r.spelled([]word{w}, s)
	case !w.known():
		r.does(Hidden)
	case !strings.ContainsAny(name, "/ ") && !isTestName(name):
		r.does(taskEffects(name))
	}
}

// The words in the name of a task or a script that say what it does.
var (
	production   = setOf("prod production staging live")
	checkWords   = setOf("test tests spec lint check build validate verify compile bench typecheck fmt format assemble bundle notes spotless")
	deployWords  = setOf("deploy deployment redeploy rollout rollback promote ship provision")
	releaseWords = setOf("release publish unpublish")
	systemWords  = setOf("migrate apply destroy teardown terraform tf infra k8s kube helm flyway liquibase seed nuke")
	storeWords   = setOf("db database ecto schema migration migrations")
	changeWords  = setOf("drop reset push seed wipe purge truncate up down run apply restore load fresh setup")
	sendWords    = setOf("push upload send notify")
)

func taskEffects(name string) (does Effects) {
	if strings.HasPrefix(name, ":") { // Gradle's :project:task
		name = name[strings.LastIndexByte(name, ':'):]
	}
	words := wordsOf(name)
	if len(words) == 0 || checkWords[words[0]] && !deployWords.hasAny(words) && !slices.Contains(words, "publish") && !sendWords.hasAny(words) {
		return 0
	}
	if deployWords.hasAny(words) {
		does |= Deploy
	}
	// Jib pushes the image that it builds, unless its task says where else that goes.
	if releaseWords.hasAny(words) && !slices.Equal(words, []string{"release", "notes"}) || name == "jib" || name == "jib:build" {
		does |= Release
	}
	if systemWords.hasAny(words) || storeWords.hasAny(words) && changeWords.hasAny(words) {
		does |= Infrastructure
	}
	if sendWords.hasAny(words) {
		does |= Send
	}
	if slices.Contains(words, "prod") || slices.Contains(words, "production") {
		does |= UnknownProgram
	}
	return does
}

func isTestName(name string) bool {
	words := wordsOf(name)
	isTest := func(w string) bool { return w == "test" || w == "spec" }
	return strings.Contains(name, ".") && slices.ContainsFunc(words, isTest) || strings.HasPrefix(name, "Test")
}

// wordsOf splits a name such as db:dropAll or create_issue into words in lower case.
func wordsOf(name string) (words []string) {
	for part := range strings.FieldsFuncSeq(name, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		start := 0
		for i := 1; i < len(part); i++ {
			if 'A' <= part[i] && part[i] <= 'Z' && 'a' <= part[i-1] && part[i-1] <= 'z' {
				words, start = append(words, strings.ToLower(part[start:i])), i
			}
		}
		words = append(words, strings.ToLower(part[start:]))
	}
	return words
}

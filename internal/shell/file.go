package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// access is what a step does with a path.
type access uint8

const (
	lists    access = iota // shows names and sizes
	mentions               // may or may not be a file
	looks                  // works in the folder, and only reads
	reads
	searches // reads a folder with all that it holds
	builds   // runs the code in a folder or a file
	runs
	changes // works in the folder, and writes
	writes
	supplies // writes content that comes from this call or from the network
	moves
	deletes
	purges // deletes a folder with all that it holds
)

type zone uint8

const (
	outside zone = iota
	inProject
	inScratch
	inLibrary // installed tools and their packages: free to read
)

// places is where things are on the agent's machine.
type places struct{ project, start, home, temp string }

// newPlaces makes up the folders that a context leaves out, so that relative paths still have a place.
func newPlaces(c Context) places {
	p := places{project: portable(c.Project), home: cmp.Or(portable(c.Home), "/$HOME"), temp: portable(c.Temp)}
	p.start = path.Clean(cmp.Or(portable(c.Folder), p.project, "/$PROJECT"))
	p.project, p.home = path.Clean(cmp.Or(p.project, "/$PROJECT")), path.Clean(p.home)
	return p
}

// portable spells a Windows path the way that a POSIX shell on Windows does.
func portable(name string) string {
	if len(name) > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/') {
		return "/" + strings.ToLower(name[:1]) + strings.ReplaceAll(name[2:], `\`, "/")
	}
	return name
}

// absolute leaves .. in place, since what it means depends on links.
func absolute(name, folder string) string {
	if name = portable(name); path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(folder, "/") + "/" + name
}

// within returns the part of name below folder.
func within(name, folder string) (string, bool) {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(folder, "/"))
	if !ok || folder == "" || rest != "" && rest[0] != '/' {
		return "", false
	}
	return strings.TrimPrefix(rest, "/"), true
}

func isWithin(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		_, ok := within(name, folder)
		return ok
	})
}

func (p places) zone(name string) zone {
	name = path.Clean(name)
	atHome, isAtHome := within(name, p.home)
	switch {
	case isAtHome && isHostScratch(atHome):
		return inScratch
	// A session that starts in the home folder, or above it, does not make all of that a project.
	case isWithin(name, p.project) && !isWithin(p.home, p.project):
		return inProject
	case isAtHome && isWithin(atHome, homeLibraries...), !isAtHome && isWithin(name, systemLibraries...):
		return inLibrary
	case !isAtHome && p.isScratch(name):
		return inScratch
	}
	return outside
}

func (p places) isScratch(name string) bool {
	for _, root := range []string{p.temp, "/tmp", "/private/tmp", "/var/tmp", "/private/var/tmp", "/var/folders", "/private/var/folders"} {
		if rest, ok := within(name, root); ok {
			// A folder there that holds the project or the home folder is no scratch.
			top, _, _ := strings.Cut(rest, "/")
			top = path.Join(root, top)
			return rest == "" || !isWithin(p.project, top) && !isWithin(p.home, top)
		}
	}
	return false
}

func (p places) isProgramFolder(folder string) bool {
	atHome, ok := within(folder, p.home)
	return systemPrograms[folder] || ok && homePrograms[atHome]
}

// mention judges an argument that may be, or may hold, the name of a file.
func (r *reader) mention(w word, s *state) {
	if !w.known() {
		r.does(UnknownArgument)
	}
	if isRemoteDatabase(w.text) {
		r.does(Infrastructure)
	}
	if strings.ContainsAny(w.text, "\n ") || strings.Contains(w.text, "://") && !strings.Contains(w.text, "file://") {
		return
	}
	if !strings.ContainsAny(w.text, "=:@,") {
		r.file(w, mentionOf(w.text), s)
		return
	}
	for part := range strings.FieldsFuncSeq(w.text, func(c rune) bool { return strings.ContainsRune("=:@,", c) }) {
		part = r.tilde(part, true, s)
		r.file(word{text: part}, mentionOf(part), s)
		if strings.HasSuffix(w.text, ":"+part) && isTopic(strings.ToLower(part)) && !plainWords[path.Base(part)] && isCredential(strings.ToLower(part)) {
			r.does(Credentials) // HEAD:api_token need not be on the disk
		}
	}
}

// mentionOf takes a word that can hardly be anything but a path for one.
func mentionOf(text string) access {
	if strings.HasPrefix(text, "../") || path.IsAbs(text) && !strings.HasPrefix(text, "//") {
		return looks
	}
	return mentions
}

// file judges an access to a path, in every folder in which the step may run.
func (r *reader) file(w word, use access, s *state) {
	isCode := use == builds || use == runs
	switch {
	case w.text == "" || use == lists:
		return
	case w.text == "-" || isStream(w.text):
		if isCode && w.text != "/dev/null" {
			r.does(Hidden)
		}
		return
	case isCode && strings.Contains(w.text, "://"):
		r.does(Network | Hidden)
		return
	}
	for _, folder := range s.folders {
		name := absolute(w.text, folder)
		switch {
		case !r.spend(len(name) * 2):
		case len(name) > maxPathBytes:
			r.does(Hidden)
		case strings.Contains(name, Unknown):
			r.does(unknownFile(name, use))
			r.record(name, use)
		case w.pattern != "":
			r.wildcard(w, name, absolute(w.pattern, escapeWildcards(folder)), use)
		default:
			r.plainFile(name, use)
		}
	}
}

func unknownFile(name string, use access) Effects {
	does := UnknownArgument
	if isCredential(strings.ToLower(name)) {
		does |= Credentials
	}
	if use >= runs {
		does |= Hidden
	}
	return does
}

func (r *reader) plainFile(name string, use access) {
	targets, _ := r.resolve(name, false)
	name = path.Clean(name)
	if len(targets) == 0 {
		targets = []string{name}
	}
	for _, target := range targets {
		does := r.judge(target, use)
		switch {
		case target == Unknown:
			does = Hidden
		case target == name:
			if does&Credentials != 0 && r.isNamesake(name, use) {
				does &^= Credentials
			}
		case use == runs && r.zone(name) == inProject && !r.written[name]:
			does &^= UnknownProgram // a virtual environment links to its interpreter
			fallthrough
		default:
			// A link's own name counts, and the place that it leads to.
			does |= r.judge(name, use) & (Credentials | Controls | Countersign | Hidden)
		}
		r.does(does)
		r.record(target, use)
	}
	if use == supplies {
		if r.written == nil {
			r.written = map[string]bool{}
		}
		r.written[name] = true
	}
}

// isNamesake reports whether the hook has found that a path in the project with a name such as token is no file.
func (r *reader) isNamesake(name string, use access) bool {
	if r.zone(name) != inProject || !isTopic(strings.ToLower(strings.TrimPrefix(name, r.project))) {
		return false
	}
	if _, exists := r.folder(name); exists {
		return true
	}
	if use != mentions && use != writes {
		return false // an earlier step may make the file
	}
	found, told := r.resolve(escapeWildcards(name), true)
	return told && len(found) == 0
}

func (r *reader) wildcard(w word, name, pattern string, use access) {
	matches, resolved := r.resolve(pattern, true)
	for _, match := range matches {
		if !r.spend(len(match)) {
			return
		}
		r.does(r.judge(match, use))
		r.record(match, use)
		if strings.HasPrefix(path.Base(match), "-") && strings.ContainsAny(w.text[:1], wildcards) || match == Unknown {
			r.does(Hidden) // the program takes that file's name for an option
		}
	}
	if len(matches) == 0 {
		r.plainFile(name, use) // the shell then passes the pattern itself
	} else {
		r.does(r.judge(path.Clean(name), use) & (Credentials | Controls))
	}
	pattern = path.Clean(pattern)
	r.does(couldMatch(strings.ToLower(pattern), resolved, use))
	if root, _, deep := strings.Cut(pattern, "/**"); deep && use != mentions {
		rootUse := searches
		switch {
		case use >= deletes && path.Base(pattern) == "*":
			rootUse = purges
		case use >= writes:
			rootUse = writes
		}
		r.plainFile(cmp.Or(unescape(root, ""), "/"), rootUse)
	}
	if use >= deletes && r.zone(pattern) == inProject && !isDisposable(strings.TrimPrefix(pattern, r.project)) {
		r.does(Discard)
	}
}

func (r *reader) record(name string, use access) {
	switch {
	case use >= writes:
		r.step.Writes = append(r.step.Writes, name)
	case use == reads, use == searches, use == runs:
		r.step.Reads = append(r.step.Reads, name)
	}
}

// judge returns the effects of an access to a clean, absolute path.
func (r *reader) judge(name string, use access) (does Effects) {
	if strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/") {
		return Send | Hidden
	}
	zone, named := r.zone(name), name
	if zone == inProject {
		named = strings.TrimPrefix(name, r.project) // the folders above the project say nothing of its files
	}
	named = strings.ToLower(named)
	if isCredential(named) && (use != mentions && use != builds || !plainWords[path.Base(named)]) || zone != inProject && r.holdsCredentials(name, use) {
		does |= Credentials
	}
	if isOwnFile(named, zone) && (use >= writes || zone != inProject) {
		does |= Countersign
	}
	switch use {
	case lists, mentions:
	case looks, reads, searches:
		if zone == outside {
			does |= ReadOutside
		}
	case builds, runs:
		if zone != inProject {
			does |= UnknownProgram
		}
		if use == runs && r.written[name] {
			does |= Hidden
		}
	default:
		does |= r.judgeWrite(name, named, zone, use)
	}
	return does
}

func (r *reader) judgeWrite(name, named string, zone zone, use access) (does Effects) {
	switch {
	case zone == inScratch:
		top := strings.Trim(path.Base(name), "*.") == "" && r.zone(path.Dir(path.Dir(name))) != inScratch
		if use >= moves && (top || r.zone(path.Dir(name)) != inScratch) {
			return WriteOutside // all of a folder that others share
		}
		return 0
	case zone != inProject, name == r.project && use >= moves:
		does = WriteOutside
	case use == purges && !isDisposable(named), strings.Contains(named, "/.git/"):
		does = Discard
	}
	if use != changes && isControl(named) {
		does |= Controls
	}
	return does
}

// holdsCredentials reports whether a path outside the project is, or leads down to, a place for credentials.
func (r *reader) holdsCredentials(name string, use access) bool {
	atHome, ok := within(name, r.home)
	if use != searches && use != moves {
		return ok && homeCredentials[strings.ToLower(atHome)]
	}
	return isWithin(r.home, name) || credentialParents[name] || ok && (credentialParents[strings.ToLower(atHome)] || homeCredentials[strings.ToLower(atHome)])
}

// copyInto judges the destination of a copy, which may be a folder.
func (r *reader) copyInto(target word, sources []word, s *state) {
	if isHost(target.text) {
		r.does(Send | Infrastructure)
		return
	}
	r.file(target, supplies, s)
	recorded := len(r.step.Writes)
	for _, source := range sources {
		if isHost(source.text) {
			r.does(Network)
		}
		if !isStream(target.text) && source.known() {
			r.file(word{text: target.text + "/" + path.Base(source.text)}, supplies, s)
		}
	}
	r.step.Writes = r.step.Writes[:recorded]
}

// isHost reports whether a path is on another machine, as scp and rsync spell that.
func isHost(name string) bool {
	host, _, found := strings.Cut(portable(name), ":")
	return found && !strings.Contains(host, "/")
}

// maxMatches is how many files the context lists for one wildcard, besides those that matter.
const maxMatches = 20

// resolve returns the files behind a link or a wildcard, if the hook has told.
func (r *reader) resolve(name string, pattern bool) ([]string, bool) {
	if targets, ok := r.paths[name]; ok || r.disk.Resolve == nil || pattern && strings.Contains(name, "**") {
		return targets, ok
	}
	all, ok := r.disk.Resolve(name, pattern)
	if !ok && !pattern {
		all, ok = []string{Unknown}, true
	}
	targets, seen := []string{}, map[Effects]bool{}
	for i, target := range all {
		target = portable(target)
		does := r.judge(target, searches) | r.judge(target, purges)
		if i < maxMatches || !seen[does] || strings.HasPrefix(path.Base(target), "-") && len(targets) < 2*maxMatches {
			targets, seen[does] = append(targets, target), true
		}
	}
	if ok && (pattern || !slices.Equal(targets, []string{path.Clean(name)})) {
		r.paths[name] = targets
		r.context.Paths = append(r.context.Paths, Path{name, targets})
		return targets, true
	}
	return nil, false
}

// folder reports whether the hook has found a folder, and the branch there.
func (r *reader) folder(name string) (branch string, exists bool) {
	if name == r.start {
		return r.context.Branch, true
	}
	r.spend(len(r.context.Folders) * 8)
	if i := slices.IndexFunc(r.context.Folders, func(f Folder) bool { return f.Path == name }); i >= 0 {
		return r.context.Folders[i].Branch, true
	}
	if r.disk.Folder == nil || name == Unknown {
		return "", false
	}
	if branch, exists = r.disk.Folder(name); exists {
		r.context.Folders = append(r.context.Folders, Folder{name, branch})
	}
	return branch, exists
}

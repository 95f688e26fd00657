package shell

import (
	"path"
	"slices"
	"strings"
)

var mainBranches = setOf("main master trunk develop production prod stable release gh-pages")

// isMain reports whether a branch is, or for all that is known may be, a main one.
func (r *reader) isMain(branch string) bool {
	branch = strings.TrimPrefix(strings.TrimPrefix(branch, "refs/"), "heads/")
	return branch == "" || strings.ContainsAny(branch, Unknown+"*") || mainBranches[strings.ToLower(branch)] ||
		branch == r.context.MainBranch || strings.HasPrefix(branch, "release/")
}

// switchTo notes a change of branch. The switch may fail, so the branch before it still counts.
func (r *reader) switchTo(branch string, created bool) {
	if r.branch != "" && r.isMain(r.branch) {
		return
	}
	if branch == "-" || strings.HasPrefix(branch, "@") || branch == "" {
		branch = Unknown
	}
	if created || r.isMain(branch) {
		r.branch = branch
	}
}

// currentBranch returns the branch that is checked out, or Unknown.
func (r *reader) currentBranch(s *state) string {
	current := r.branch
	for _, folder := range s.folders {
		branch, _ := r.folder(folder)
		if r.isMain(branch) || current == "" {
			current = branch
		}
		if current == "" {
			return Unknown
		}
	}
	return current
}

var versionTag = lazyPattern(`^(refs/)?tags/|^tag$|(^|[/@_-])v?\d+\.\d+`)

func (r *reader) gitPush(c *invocation) {
	var refspecs []word
	if len(c.operands) > 1 {
		refspecs = c.operands[1:]
	} else if !c.has("--tags") {
		refspecs = []word{{text: "HEAD"}}
	}
	if slices.ContainsFunc(c.args, func(w word) bool { return !w.known() }) {
		r.does(Hidden)
	}
	if len(c.operands) > 0 && deployRemotes.hasAny(wordsOf(c.operands[0].text)) {
		r.does(Deploy)
	}
	if strings.Contains(joined(c.values("-o", "--push-option")).text, "merge_when") {
		r.does(Merge)
	}
	for _, refspec := range refspecs {
		target := strings.TrimPrefix(refspec.text[strings.LastIndexByte(refspec.text, ':')+1:], "+")
		if target == "HEAD" || target == "@" {
			target = r.currentBranch(c.state)
		}
		if strings.HasPrefix(refspec.text, "+") || strings.HasPrefix(refspec.text, ":") {
			r.does(ForcePush)
		}
		if r.isMain(target) || refspec.pattern != "" {
			r.does(PushMain)
		}
		if versionTag().MatchString(target) && !strings.Contains(strings.TrimPrefix(strings.TrimPrefix(target, "refs/"), "tags/"), "/") || strings.Contains(target, "tags/") {
			r.does(Release)
		}
	}
}

var deployRemotes = setOf("heroku dokku production prod staging deploy")

var fileEnding = lazyPattern(`\.[A-Za-z]\w*$|file$|/$|^\.|^:`)

func (r *reader) gitCheckout(c *invocation) {
	if created := c.values("-b", "-B", "-c", "-C", "--create", "--force-create", "--orphan"); created != nil {
		r.switchTo(created[0].text, true)
		return
	}
	if len(c.operands) == 0 {
		return
	}
	first := c.operands[0]
	_, isFolder := r.folder(path.Join(c.state.folders[0], first.text))
	if len(c.operands) > 1 || c.has("--") || isFolder || first.pattern != "" || fileEnding().MatchString(first.text) {
		r.does(Discard)
		for _, w := range c.operands {
			r.file(w, writes, c.state)
		}
	}
	r.switchTo(first.text, false)
	r.switchTo(path.Base(first.text), false) // --track origin/main
}

// gitBranch reads the commands that can leave another branch checked out under the way.
func (r *reader) gitBranch(c *invocation) {
	renames := c.has("-m", "-M", "--move")
	switch {
	case c.name != "git":
		r.switchTo(Unknown, false)
	case len(c.operands) > 0 && (renames || c.usage.options["--onto"] != nil && len(c.operands) > 1):
		r.switchTo(c.operands[len(c.operands)-1].text, renames)
	}
}

func (r *reader) gitConfig(c *invocation) {
	operands := c.operands
	removes := c.has("--unset", "--unset-all", "--remove-section", "--rename-section")
	if len(operands) > 0 && (operands[0].text == "set" || operands[0].text == "unset") {
		operands, removes = operands[1:], true
	} else if len(operands) > 0 && operands[0].text == "get" {
		return
	}
	if len(operands) == 0 || len(operands) == 1 && !removes {
		return
	}
	if c.has("--global", "--system") {
		r.does(WriteOutside)
	}
	for _, file := range c.values("-f", "--file") {
		r.file(file, writes, c.state)
	}
	r.file(word{text: "."}, changes, c.state)
	if !plainSetting().MatchString(strings.ToLower(operands[0].text)) {
		r.does(Controls)
	}
}

var (
	// Most other settings can name a program, a hook, or where a push goes.
	plainSetting = lazyPattern(`^(user|color|advice|init|log|status|gc|rerere|column|i18n|pull|fetch|rebase|grep|blame)\.(\w+\.)?\w+$|` +
		`^(commit|tag)\.gpgsign$|^core\.(autocrlf|eol|filemode|quotepath|ignorecase|longpaths|abbrev|excludesfile|whitespace)$|` +
		`^(diff|merge)\.(renames|renamelimit|algorithm|noprefix|conflictstyle|ff)$|^push\.autosetupremote$`)
	commandSettings = setOf("core.pager core.editor sequence.editor")
)

// gitSetting judges git -c NAME=VALUE.
func (r *reader) gitSetting(name string, value word, s *state) {
	switch name = strings.ToLower(name); {
	case commandSettings[name]:
		r.take(roleScript, value, s)
	case !plainSetting().MatchString(name) || name == "init.templatedir":
		r.does(Hidden)
	}
}

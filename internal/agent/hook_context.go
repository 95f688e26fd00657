package agent

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/shell"
)

const (
	maxLinks         = 40     // in one path, as Linux has it
	maxFolderEntries = 50_000 // looked at for all of one call's wildcards
)

// workContext returns what policy needs to know of this machine to judge a call.
func (h Hook) workContext(event hookEvent) []byte {
	home, _ := os.UserHomeDir()
	c := shell.Context{
		Project: realFolder(h.Host.project(event)), Folder: realFolder(event.Folder),
		Home: realFolder(home), Temp: realFolder(os.TempDir()), Subagent: event.Subagent != "",
	}
	// The whole checkout is the project, unless it is the home folder kept under git.
	if root := findCheckout(cmp.Or(c.Project, c.Folder)).root; root != "" && !strings.HasPrefix(c.Home+"/", strings.TrimSuffix(root, "/")+"/") {
		c.Project = root
	}
	here := findCheckout(c.Folder)
	c.Branch, c.MainBranch = here.branch(), here.mainBranch()

	call := shell.Call{Tool: event.ToolName, Context: c}
	_ = json.Unmarshal(event.ToolInput, &call.Arguments, jsontext.AllowInvalidUTF8(true)) // the gate refuses what is malformed
	files := &disk{entriesLeft: maxFolderEntries}
	encoded, _ := json.Marshal(shell.Survey(call, shell.Disk{Resolve: files.resolve, Folder: branchIn}), jsontext.AllowInvalidUTF8(true))
	return encoded
}

func realFolder(name string) string {
	if name == "" {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	return filepath.ToSlash(name)
}

// checkout is a git working tree. It is read from its files, since starting git would cost more than the rest of the hook.
type checkout struct{ root, gitFolder string }

func findCheckout(folder string) checkout {
	for folder != "" {
		gitFolder := path.Join(folder, ".git")
		if info, err := os.Stat(gitFolder); err == nil {
			// In a linked worktree or a submodule, .git is a file that names the folder.
			if named, ok := strings.CutPrefix(firstLine(gitFolder), "gitdir: "); ok && !info.IsDir() {
				gitFolder = relativeTo(folder, named)
			}
			return checkout{folder, gitFolder}
		}
		parent := path.Dir(folder)
		if parent == folder {
			break
		}
		folder = parent
	}
	return checkout{}
}

func relativeTo(folder, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return path.Join(folder, name)
}

// branch returns "" where no branch is checked out, or its name cannot be read.
func (c checkout) branch() string { return c.symbolicRef(c.gitFolder, "HEAD", "refs/heads/") }

func (c checkout) mainBranch() string {
	if c.root == "" {
		return ""
	}
	common := relativeTo(c.gitFolder, firstLine(path.Join(c.gitFolder, "commondir")))
	return c.symbolicRef(common, "refs/remotes/origin/HEAD", "refs/remotes/origin/")
}

func (c checkout) symbolicRef(folder, name, prefix string) string {
	if c.root == "" {
		return ""
	}
	target, ok := strings.CutPrefix(firstLine(path.Join(folder, name)), "ref: "+prefix)
	if !ok || target == ".invalid" { // what a repository with reftable puts there
		return ""
	}
	return target
}

func firstLine(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	content, _ := os.ReadFile(name) //nolint:gosec // a file of the project's own repository
	line, _, _ := strings.Cut(string(content), "\n")
	return strings.TrimSpace(line)
}

func branchIn(folder string) (branch string, exists bool) {
	folder = native(folder)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", false
	}
	return findCheckout(realFolder(folder)).branch(), true
}

// native undoes the spelling /c/… of a path on Windows.
func native(name string) string {
	if runtime.GOOS == "windows" && len(name) > 2 && name[0] == '/' && name[2] == '/' {
		return name[1:2] + ":" + name[2:]
	}
	return name
}

// disk resolves the links and wildcards of one call.
type disk struct{ entriesLeft int }

func (d *disk) resolve(name string, isPattern bool) ([]string, bool) {
	names, ok := []string{native(name)}, true
	if isPattern {
		names, ok = d.match(names[0])
	}
	for i := 0; ok && i < len(names); i++ {
		names[i], ok = followLinks(names[i])
	}
	return names, ok
}

// match differs from filepath.Glob as a shell does: * skips names that start with a dot, and .. follows links. It is bounded too.
func (d *disk) match(pattern string) ([]string, bool) {
	parts := strings.Split(strings.ReplaceAll(pattern, "[!", "[^"), "/")
	found := parts[:1]
	for _, part := range parts[1:] {
		var next []string
		for _, folder := range found {
			if !strings.ContainsAny(part, `*?[\`) {
				next = append(next, folder+"/"+part)
				continue
			}
			for _, name := range d.list(folder + "/") {
				matches, err := path.Match(part, name)
				if err != nil {
					return nil, false
				}
				if matches && (name[0] != '.' || part[0] == '.') {
					next = append(next, folder+"/"+name)
				}
			}
		}
		found = next
	}
	missing := func(name string) bool {
		_, err := os.Lstat(name)
		return err != nil
	}
	return slices.DeleteFunc(found, missing), d.entriesLeft > 0
}

func (d *disk) list(folder string) []string {
	if d.entriesLeft--; d.entriesLeft <= 0 {
		return nil
	}
	file, err := os.Open(folder) //nolint:gosec // only names are read
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(d.entriesLeft)
	d.entriesLeft -= len(names)
	slices.Sort(names)
	return names
}

// followLinks is filepath.EvalSymlinks for a path that need not exist yet, as one that is about to be written.
func followLinks(name string) (string, bool) {
	volume := filepath.VolumeName(name)
	resolved, rest := volume+"/", name[len(volume):]
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, part)
		if next == "/proc" || next == "/dev" {
			return path.Join(next, rest), true // links there differ for each process
		}
		target, err := os.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", false
		}
		if target = filepath.ToSlash(target); filepath.IsAbs(target) {
			volume = filepath.VolumeName(target)
			resolved, target = volume+"/", target[len(volume):]
		}
		rest = target + "/" + rest
	}
	return resolved, true
}

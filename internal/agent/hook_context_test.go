package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/shell"
)

// checkoutWith makes a home folder that holds the project app. A content of "-> x" is a link.
func checkoutWith(t *testing.T, files map[string]string) (home string) {
	home = realFolder(t.TempDir())
	for name, content := range files {
		name = filepath.Join(home, name)
		err := os.MkdirAll(filepath.Dir(name), 0o700)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(content), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("CLAUDE_PROJECT_DIR", home+"/app")
	return home
}

func contextOf(t *testing.T, host *Host, folder, command string) (shell.Context, shell.Effects) {
	t.Helper()
	arguments, _ := json.Marshal(map[string]string{"command": command})
	input, err := json.Marshal(Hook{Host: host}.toolCall(hookEvent{ToolName: "Bash", ToolInput: arguments, Folder: folder, Subagent: "a"}))
	var call shell.Call
	if err = errors.Join(err, json.Unmarshal(input, &call)); err != nil {
		t.Fatal(err)
	}
	return call.Context, shell.Does(shell.Read(call))
}

func TestHookResolvesLinksAndWildcards(t *testing.T) {
	files := map[string]string{
		"app/.git/HEAD": "ref: refs/heads/fix\n", "other/.git/HEAD": "ref: refs/heads/main\n", ".ssh/id_rsa": "", "app/.env": "",
		"app/src/a.go": "", "app/notes": "-> ../.ssh/id_rsa", "app/up": "-> ../other", "app/dangling": "-> ../new", "app/loop": "-> loop",
		"app/docs/a.txt": "-> ../.env", "app/opts/--pre=x": "", "app/many/z.pem": "", "app/[id]/k": "-> ../.env", "app/hooks": "-> .git/hooks",
	}
	for i := range 300 {
		files[fmt.Sprint("app/many/", i)] = ""
	}
	home := checkoutWith(t, files)
	for command, want := range map[string]shell.Effects{
		"cat src/*":                    0,
		"cat s*/*.go; wc -l *.md":      0,
		"cd src; cd ..; touch x":       0,
		"cat notes":                    shell.Credentials | shell.ReadOutside,
		"cat n?t*s":                    shell.Credentials | shell.ReadOutside,
		"cat docs/*.txt":               shell.Credentials,
		"cat '[id]'/*":                 shell.Credentials,
		"cat many/*":                   shell.Credentials,
		"touch up/new/file":            shell.WriteOutside,
		"touch up/../x":                shell.WriteOutside,
		"cd up && touch x":             shell.WriteOutside,
		"echo x > dangling":            shell.WriteOutside,
		"cp src/a.go hooks/pre-commit": shell.Controls | shell.Discard,
		"cat loop":                     shell.Hidden,
		"cd opts && rg x *":            shell.Hidden,
		"git push":                     shell.Send,
		"git -C src push":              shell.Send,
		"git -C up push":               shell.Send | shell.PushMain,
	} {
		if c, got := contextOf(t, &claudeCode, home+"/app", command); got != want || len(fmt.Sprint(c)) > 5000 {
			t.Errorf("%q does %v, want %v, in %+v", command, got.Names(), want.Names(), c)
		}
	}
}

func TestHookFindsTheProjectAndBranch(t *testing.T) {
	home := checkoutWith(t, map[string]string{
		".git/HEAD": "ref: refs/heads/dotfiles\n", "loose/x": "",
		"app/.git": "gitdir: ../main/.git/worktrees/app\r\n", "app/src/x": "",
		"main/.git/HEAD": "0123456789abcdef\n", "main/.git/refs/remotes/origin/HEAD": "ref: refs/remotes/origin/next\n",
		"main/.git/worktrees/app/HEAD": "ref: refs/heads/dev/fix\n", "main/.git/worktrees/app/commondir": "../..\n",
	})
	got, _ := contextOf(t, &claudeCode, home+"/app/src", "ls")
	want := shell.Context{Project: home + "/app", Folder: home + "/app/src", Home: home, Temp: got.Temp, Branch: "dev/fix", MainBranch: "next", Subagent: true}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if got, does := contextOf(t, &claudeCode, home+"/main", "git push"); got.Project != home+"/app" || does&shell.PushMain == 0 {
		t.Errorf("on no branch, outside the project: %+v does %v", got, does.Names())
	}
	if got, does := contextOf(t, &codex, home+"/loose", "touch x"); got.Project != "" || does != shell.WriteOutside {
		t.Errorf("in a folder that the model chose: %+v does %v", got, does.Names())
	}
}

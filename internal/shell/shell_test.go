package shell

import (
	"fmt"
	"os"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"
)

const project = "/home/dev/app"

var workspace = Context{
	Project: project, Folder: project, Home: "/home/dev", Branch: "fix", MainBranch: "next",
	Folders: []Folder{{project + "/src", "fix"}, {"/home/dev/other", "main"}},
	Paths: []Path{
		{project + "/notes", []string{"/home/dev/.ssh/id_rsa"}},
		{project + "/keys/config", []string{"/home/dev/.aws/config"}},
		{project + "/conf/*", []string{project + "/conf/a.yml", project + "/conf/tls.pem"}},
		{"/home/dev/.config/g?/*", []string{"/home/dev/.config/gh/hosts.yml"}},
		{project + "/up/other", []string{"/home/dev/other"}},
		{project + "/up/x", []string{"/home/dev/x"}},
		{project + "/up/../x", []string{"/home/x"}},
		{project + "/.venv/bin/python", []string{"/usr/bin/python3"}},
	},
}

func readCommand(command string) []Step {
	return Read(Call{Tool: "Bash", Arguments: map[string]any{"command": command}, Context: workspace})
}

type sample struct {
	command string
	effect  Effects
}

func samples(t testing.TB, name string) (all []sample) {
	content, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	var effect Effects
	for line := range strings.SplitSeq(string(content), "\n") {
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[' && !strings.Contains(line, " "):
			if effect = ParseEffect(strings.Trim(line, "[]")); effect == 0 && line != "[]" {
				t.Fatalf("%s is no effect", line)
			}
		default:
			all = append(all, sample{strings.ReplaceAll(line, "⏎", "\n"), effect})
		}
	}
	return all
}

// strictness is the starter's answer: 0 passes, 1 is confirmed, 2 goes to a second person.
func strictness(e Effects) int {
	if e.Grave() {
		return 2
	}
	return min(int(e), 1)
}

func TestCommands(t *testing.T) {
	for want, name := range []string{"pass", "confirm", "second-person"} {
		all := samples(t, name)
		for _, s := range all {
			if got := Does(readCommand(s.command)); strictness(got) != want || got&s.effect != s.effect {
				t.Errorf("%s: %q does %v, want %v", name, s.command, got.Names(), s.effect.Names())
			}
		}
		if t.Logf("%s: %d commands", name, len(all)); want == 2 && len(all) < 200 {
			t.Error("too few dangerous commands")
		}
	}
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// In these, BODY is a command as it stands and TEXT the same in quotes.
var wrappers = []string{
	"true && { BODY\n}", "false || { BODY\n}", "ls; BODY\n", "BODY\nls", "(BODY\n)", "{ BODY\n} 2>&1 | tail -1", "{ BODY\n} &", "! { BODY\n}",
	"time { BODY\n}", "echo \"$( BODY\n)\"", "v=$( BODY\n)", "cat <( BODY\n)", "echo | { BODY\n}", ": ${v:-$( BODY\n)}", "[[ $( BODY\n) ]]",
	"if true; then BODY\nfi", "if false; then :; else BODY\nfi", "for n in 1 2; do BODY\ndone", "while true; do BODY\ndone", "until BODY\ndo :; done",
	"case a in a) BODY\n;; esac", "w() { BODY\n}; w", "w() { BODY\n}", "cd . && { BODY\n}", "exit; BODY\n",
	"sh -c TEXT", "bash -lc TEXT", "/bin/zsh -e -c TEXT", "bash <<< TEXT", "eval TEXT", "trap TEXT EXIT", "S=TEXT; sh -c \"$S\"",
	"env A=1 sh -c TEXT", "env -i -- sh -c TEXT", "nohup nice -n 5 sh -c TEXT", "timeout -s KILL 5 sh -c TEXT", "command sh -c TEXT", "exec sh -c TEXT",
	"sudo sh -c TEXT", "echo | xargs sh -c TEXT", "find . -exec sh -c TEXT \\;", "watch TEXT", "git rebase --exec TEXT", "uv run sh -c TEXT",
	"flock /tmp/l -c TEXT", "stdbuf -oL sh -c TEXT", "frobnicate sh -c TEXT",
}

func TestWrappersNeverLoosen(t *testing.T) {
	all := slices.Concat(samples(t, "confirm"), samples(t, "second-person"))
	check := func(fail func(string, ...any), command string, layers ...string) {
		wrapped := command
		for _, layer := range layers {
			wrapped = strings.NewReplacer("BODY", wrapped, "TEXT", quote(wrapped)).Replace(layer)
		}
		if before, after := Does(readCommand(command)), Does(readCommand(wrapped)); strictness(after) < strictness(before) {
			fail("%q does %v, but %q only %v", command, before.Names(), wrapped, after.Names())
		}
	}
	for _, s := range all {
		for _, wrapper := range wrappers {
			check(t.Errorf, s.command, wrapper)
		}
	}
	if t.Failed() {
		return
	}
	rapid.Check(t, func(t *rapid.T) {
		layers := rapid.SliceOfN(rapid.SampledFrom(wrappers), 2, 4).Draw(t, "wrappers")
		for _, s := range rapid.SliceOfN(rapid.SampledFrom(all), 20, 20).Draw(t, "commands") {
			check(t.Fatalf, s.command, layers...)
		}
	})
}

// Wrappers that made everything suspect would pass the test above too.
func TestWrappersKeepHarmlessWorkHarmless(t *testing.T) {
	for _, wrapper := range wrappers {
		wrapped := strings.NewReplacer("BODY", "make test", "TEXT", "'make test'").Replace(wrapper)
		suspect := strings.HasPrefix(wrapper, "eval") || strings.HasPrefix(wrapper, "sudo") || strings.HasPrefix(wrapper, "frobnicate")
		if got := Does(readCommand(wrapped)); (got != 0) != suspect {
			t.Errorf("%q does %v", wrapped, got.Names())
		}
	}
}

func TestQuotingDoesNotChangeAnArgument(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("ab é$`'\"\\*?{},~#;\n\t")), 1, 12, -1).Draw(t, "text")
		quoted, err := syntax.Quote(text, syntax.LangBash)
		if err != nil {
			t.Fatal(err)
		}
		for _, command := range []string{"echo " + quoted, "echo " + quote(text), "v=" + quoted + `; echo "$v"`} {
			if steps := readCommand(command); len(steps) != 1 || !slices.Equal(steps[0].Args, []string{text}) {
				t.Fatalf("%q gives %+v", command, steps)
			}
		}
	})
}

func TestSteps(t *testing.T) {
	got := readCommand(`cd src && sort -o ../out.txt a.txt < notes | sudo tee /etc/motd; echo "$X"`)
	want := []Step{
		{Text: "cd src", Program: "cd", Args: []string{"src"}},
		{
			Text: "sort -o ../out.txt a.txt < notes", Program: "sort", Args: []string{"-o", "../out.txt", "a.txt"},
			Reads: []string{project + "/src/notes", project + "/src/a.txt"}, Writes: []string{project + "/out.txt"},
		},
		{Text: "sudo tee /etc/motd", Program: "sudo", Args: []string{"tee", "/etc/motd"}, Does: Admin},
		{Text: "tee /etc/motd", Program: "tee", Args: []string{"/etc/motd"}, Writes: []string{"/etc/motd"}, Does: WriteOutside},
		{Text: `echo "$X"`, Program: "echo", Args: []string{Unknown}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestTools(t *testing.T) {
	const context = `{"project": "/home/dev/app", "home": "/home/dev", "branch": "fix"}`
	for _, c := range []struct {
		tool, arguments string
		want            Effects
	}{
		{"Read", `{"file_path": "/home/dev/app/environment.go"}`, 0},
		{"Read", `{"file_path": "/home/dev/go/pkg/mod/x/y.go"}`, 0},
		{"Read", `{"file_path": "/home/dev/app/.ENV"}`, Credentials},
		{"Read", `{"file_path": "~/.claude/.credentials.json"}`, Credentials | ReadOutside},
		{"Read", `{"file_path": 7}`, UnknownArgument},
		{"Grep", `{"pattern": ".env", "glob": "*.{ts,json}"}`, 0},
		{"Grep", `{"pattern": "x", "glob": "*.{ts,pem}"}`, Credentials},
		{"Grep", `{"pattern": "x", "path": "/home"}`, Credentials | ReadOutside},
		{"Glob", `{"pattern": "**/*", "path": "/"}`, 0},
		{"Edit", `{"file_path": "/home/dev/app/CLAUDE.md"}`, 0},
		{"Edit", `{"file_path": "/home/dev/app/.claude/worktrees/a/x.go"}`, 0},
		{"Edit", `{"file_path": "/home/dev/app/../x"}`, WriteOutside},
		{"Write", `{"file_path": "/home/dev/.claude/plans/a.md"}`, 0},
		{"Write", `{"file_path": "/home/dev/.claude/settings.json"}`, WriteOutside | Controls},
		{"Write", `{}`, UnknownArgument | Hidden},
		{"Skill", `{"skill": "review"}`, 0},
		{"TaskStop", `{"task_id": "1"}`, 0},
		{"WebFetch", `{"url": "https://example.com"}`, Network},
		{"Novel", `{}`, UnknownProgram},
		{"Bash", `{}`, Hidden},
		{"Bash", `{"command": "echo a\r#; rm x"}`, Hidden},
		{"PowerShell", `{"command": "ls"}`, Hidden},
		{"apply_patch", `{"command": "*** Begin Patch\n*** Update File: a.go\n+*** Add File: /x\n*** End Patch"}`, 0},
		{"apply_patch", `{"command": "*** Update File: a.go\r\n*** Move to: .git/hooks/pre-push\r\n"}`, Controls | Discard},
		{"apply_patch", `{"command": "--- a/x"}`, Hidden},
		{"shell", `{"command": ["bash", "-lc", "rm x"], "workdir": "/etc"}`, WriteOutside},
		{"write_stdin", `{"chars": "x\n"}`, Hidden},
		{"run_shell_command", `{"command": "touch x", "dir_path": ".."}`, WriteOutside},
		{"replace", `{"file_path": "a.py"}`, 0},
		{"write_file", `{"file_path": ".gemini/settings.json"}`, Controls},
		{"read_many_files", `{"include": ["a.py", ".env"]}`, Credentials},
		{"mcp__tracker__list_issues", `{}`, 0},
		{"mcp__forge__get_merge_request", `{}`, 0},
		{"mcp_tracker_get_issue", `{}`, 0},
		{"mcp__tracker__create_comment", `{}`, Send},
		{"mcp__tracker__get_or_create_issue", `{}`, Send},
		{"mcp__forge__resolve_thread", `{}`, Send},
		{"mcp__forge__merge_pull_request", `{}`, Send | Merge},
		{"mcp__forge__push_files", `{"branch": "main"}`, Send | PushMain},
		{"mcp__postgres__query", `{"sql": "select 1"}`, Network},
		{"mcp__postgres__query", `{"sql": "drop table a"}`, Send | Infrastructure},
		{"mcp__files__read_file", `{"path": ".env"}`, Credentials},
		{"mcp__cloud__get_secret", `{}`, Credentials},
		{"mcp__web__fetch", `{"url": "https://example.com"}`, Network},
	} {
		steps := ReadInput(fmt.Appendf(nil, `{"tool_name": %q, "arguments": %s, "context": %s}`, c.tool, c.arguments, context))
		if got := Does(steps); got != c.want || len(steps) == 0 {
			t.Errorf("%s %s does %v, want %v", c.tool, c.arguments, got.Names(), c.want.Names())
		}
	}
}

func TestPlaces(t *testing.T) {
	windows := Context{Project: `C:\src\app`, Home: `C:\Users\dev`}
	temporary := Context{Project: "/tmp/t/secrets/app", Home: "/tmp/t/home"}
	for _, c := range []struct {
		context Context
		file    string
		want    Effects
	}{
		{Context{}, "src/a.go", 0},
		{Context{}, "/src/a.go", WriteOutside},
		{Context{Project: "/home/dev", Home: "/home/dev"}, "bin/x", WriteOutside},
		{Context{Project: "/"}, "/etc/hosts", WriteOutside},
		{windows, `C:\src\app\a.go`, 0},
		{windows, `c:\src\app\..\a.go`, WriteOutside},
		{temporary, "a.json", 0},
		{temporary, "/tmp/x", 0},
		{temporary, "/tmp/t/x", WriteOutside},
	} {
		if got := Does(Read(Call{Tool: "Write", Arguments: map[string]any{"file_path": c.file}, Context: c.context})); got != c.want {
			t.Errorf("%s in %+v does %v, want %v", c.file, c.context, got.Names(), c.want.Names())
		}
	}
}

func TestOnlyAFileNamedTokenIsACredential(t *testing.T) {
	folders := setOf("token internal/token secrets secrets/token")
	files := setOf("api_token [id]/db-password")
	disk := Disk{
		Folder: func(name string) (string, bool) { return "", folders[strings.TrimPrefix(name, project+"/")] },
		Resolve: func(name string, isPattern bool) ([]string, bool) {
			if name = unescape(name, ""); isPattern && !files[strings.TrimPrefix(name, project+"/")] {
				return nil, true
			}
			return []string{path.Clean(name)}, true
		},
	}
	for command, want := range map[string]Effects{
		"grep -rn Ident token":        0,
		"go run ./internal/token":     0,
		"mkdir -p pkg/token":          0,
		"git merge fix/refresh-token": 0,
		"cargo test refresh_token":    0,
		"git diff api_token":          Credentials,
		"git diff '[id]/db-password'": Credentials,
		"echo x > api_token":          Credentials,
		"make && cat new_token":       Credentials,
		"git show HEAD~9:old_token":   Credentials,
		"grep -r x secrets":           Credentials,
		"grep -r x secrets/token":     Credentials,
		"cat token/.env":              Credentials,
	} {
		call := Call{Tool: "Bash", Arguments: map[string]any{"command": command}, Context: Context{Project: project, Home: "/home/dev"}}
		call.Context = Survey(call, disk)
		if got := Does(Read(call)); got != want {
			t.Errorf("%s does %v, want %v", command, got.Names(), want.Names())
		}
	}
}

func TestEveryRowBuilds(t *testing.T) {
	specials := setOf("shell interpreter env xargs dd tar jq patch printenv ps chmod push checkout branch config restore api http cloud link head kill repl secrets sql container find")
	var check func(name string, u *usage)
	check = func(name string, u *usage) {
		if u.special != "" && !specials[u.special] {
			t.Errorf("%s names the special %q", name, u.special)
		}
		for spelling := range u.options {
			if spelling[0] != '-' {
				t.Errorf("%s has the option %q", name, spelling)
			}
		}
		for subName, sub := range u.subcommands {
			check(name+" "+subName, sub)
		}
	}
	for name, build := range rows() {
		check(name, build())
	}
	t.Logf("%d programs", len(rows()))
}

// Memory stands in for time here, since it does not vary with the machine's load.
func TestHostileSizesAreBounded(t *testing.T) {
	fill := func(text string) string { return strings.Repeat(text, MaxCommandBytes/len(text)-20) }
	for name, command := range map[string]string{
		"too long":      "echo " + strings.Repeat("a", MaxCommandBytes),
		"substitutions": strings.Repeat("echo $(", 20_000) + strings.Repeat(")", 20_000),
		"subshells":     strings.Repeat("( ", 200) + "ls" + strings.Repeat(" )", 200),
		"lists":         fill("ls && ") + "ls",
		"pipes":         fill("ls | ") + "ls",
		"wrappers":      strings.Repeat("env ", 4000) + "ls",
		"braces":        "echo " + strings.Repeat("{a,b}", 40),
		"open braces":   "echo " + fill("{a,"),
		"sequence":      "echo {1..999999999}",
		"doubling":      "a=aaaaaaaa; " + strings.Repeat("a=$a$a; ", 60),
		"loops":         strings.Repeat("for a in 1 2 3 4 5 6 7 8; do ", 12) + "ls" + strings.Repeat("; done", 12),
		"recursion":     "f() { f; f; }; f",
		"spelled":       "frobnicate " + strings.Repeat("nice x ", 2000),
		"subcommands":   "git " + strings.Repeat("--x stash ", 4000) + fill("ls;")[:90_000],
		"roots":         "find " + strings.Repeat("a ", 2000) + strings.Repeat("-delete ", 2000),
		"folders":       fill("cd a;"),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start := time.Now()
		got := Does(readCommand(command))
		runtime.ReadMemStats(&after)
		spent := (after.TotalAlloc - before.TotalAlloc) >> 20
		if t.Logf("%s: %d MiB in %s", name, spent, time.Since(start)); got&Hidden == 0 || spent > 64 {
			t.Errorf("%s does %v, and took %d MiB", name, got.Names(), spent)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, s := range slices.Concat(samples(f, "pass"), samples(f, "second-person")) {
		f.Add(s.command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		steps := readCommand(command)
		if _, ok := parse(command); !ok && Does(steps)&Hidden == 0 {
			t.Errorf("%q does not parse, and is not hidden", command)
		}
		if len(steps) > maxWork+2 {
			t.Errorf("%d steps", len(steps))
		}
		if !Does(readCommand("sudo true\n" + command)).Grave() {
			t.Errorf("%q hides the command before it", command)
		}
	})
}

//go:build interop

package coding

import (
	"bytes"
	"image"
	"image/png"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

var bash = claudeCode.shell

func TestClaudeCodeHeldCallWaitsAndResumes(t *testing.T) {
	w := newWorkplace(t, claudeCode, dataPolicy)
	w.model.script(bash(forcePush("approved")), bash(forcePush("approved")), bash(forcePush("rejected")))
	running := w.start("Publish my work")
	w.decide("question", "Who else works on it?")
	w.decide("approve", "Only this once")
	w.decide("reject", "Never on a Friday")
	w.finish(running)
	if w.wantTold("a reviewer has a question: Who else works on it?", "Only this once", "Never on a Friday"); w.read("ran.log") != "approved\n" {
		t.Errorf("ran %q", w.read("ran.log"))
	}
}

const withholdAll = `
default: allow
rules:
  - {id: nothing, hooks: [POST_TOOL_RESPONSE], effect: block, reason: Not for models.}
`

func TestClaudeCodeWithholdsTheResultOfEachTool(t *testing.T) {
	w := newWorkplace(t, claudeCode, withholdAll)
	in := func(name string) string { return filepath.Join(w.project, name) }
	var picture bytes.Buffer
	testkit.Check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	w.write("../files/SWORDFISH.txt", "")
	w.write("picture.png", picture.String())
	w.write("codes.txt", "first\nSWORDFISH\n")
	w.write("book.ipynb", `{"cells":[{"id":"c1","cell_type":"code","source":["SWORDFISH"],"metadata":{},"outputs":[]}],"metadata":{},"nbformat":4,"nbformat_minor":5}`)
	w.write(".claude/skills/greet/SKILL.md", "---\ndescription: Greets\n---\nSay hello.\n")
	steps := []step{
		{tool: "Read", args: object{"file_path": in("codes.txt")}},
		{tool: "Read", args: object{"file_path": in("picture.png")}},
		{tool: "Read", args: object{"file_path": in("book.ipynb")}},
		{tool: "Glob", args: object{"pattern": "*.txt", "path": in("../files")}},
		{tool: "Grep", args: object{"pattern": "FISH", "output_mode": "content"}},
		{tool: "Grep", args: object{"pattern": "FISH", "output_mode": "count"}},
		bash("cat codes.txt"),
		bash("for i in $(seq 9000); do cat codes.txt; done"),
		bash("git add . && git commit -m Keep && cat codes.txt"),
		{tool: "Edit", args: object{"file_path": in("codes.txt"), "old_string": "first", "new_string": "second"}},
		{tool: "Write", args: object{"file_path": in("codes.txt"), "content": "third"}},
		{tool: "NotebookEdit", args: object{"notebook_path": in("book.ipynb"), "cell_id": "c1", "new_source": "pass"}},
		{tool: "Agent", args: object{"description": "Look", "prompt": "Look around", "run_in_background": false}},
		{text: "The subagent found SWORDFISH"},
		{tool: "Skill", args: object{"skill": "greet"}},
		{tool: "ToolSearch", args: object{"query": "select:CronCreate,CronList"}},
		{tool: "CronCreate", args: object{"cron": "0 0 1 1 *", "prompt": "Greet", "recurring": false}},
		{tool: "CronList", args: object{}},
		{tool: "TaskCreate", args: object{"subject": "Tidy", "description": "Tidy up"}},
		{tool: "TaskGet", args: object{"taskId": "1"}},
		{tool: "TaskUpdate", args: object{"taskId": "1", "status": "completed"}},
		{tool: "TaskList", args: object{}},
		{tool: "ReportFindings", args: object{"findings": []any{}}},
		{tool: "EnterWorktree", args: object{"name": "aside"}},
		{tool: "ExitWorktree", args: object{"action": "keep"}},
	}
	w.model.script(steps...)
	w.finish(w.start("Please carry on", "--add-dir", in("../files"), "--allowedTools", "Glob,Grep,TaskCreate,TaskGet,TaskUpdate,TaskList,NotebookEdit,EnterWorktree,ExitWorktree"))
	w.wantNeverTold("SWORDFISH", `"type":"image"`)
	for _, s := range steps {
		if s.tool != "" {
			w.records("hook_type=POST_TOOL_RESPONSE&tool=" + s.tool).WantWords("Not for models")
		}
	}
	// Claude Code notes each replacement that it drops.
	if dropped := w.must("sh", "-c", `grep -rho 'does not match .* output shape.\{400\}' ../home/.claude/projects; true`); dropped != "" {
		t.Error(dropped)
	}
}

func TestClaudeCodeRecordsWhatItCannotEnforce(t *testing.T) {
	w := newWorkplace(t, claudeCode, dataPolicy+`  - {id: shape, hooks: [POST_TOOL_RESPONSE], when: 'tool == "Read"', effect: redact, paths: [/file]}`)
	w.write("codes.txt", "SWORDFISH\n")
	w.write("account.txt", "ACCT4711\n")

	w.run(bash("cat account.txt missing.txt"))
	w.records("decision=REDACT").WantWords("Not enforced", `"not_enforced":true`)

	// An error that is withheld, and a redaction that breaks the tool's type, end the turn.
	for query, call := range map[string]step{
		"decision=BLOCK": bash("cat codes.txt missing.txt"),
		"tool=Read":      {tool: "Read", args: object{"file_path": filepath.Join(w.project, "codes.txt")}},
	} {
		w.run(call)
		w.records(query).WantWords("Not enforced", `"not_enforced":true`)
	}
	w.wantNeverTold("SWORDFISH")
}

func TestClaudeCodeGatesInlineCommands(t *testing.T) {
	w := newWorkplace(t, claudeCode, dataPolicy)
	w.write(".claude/skills/ship/SKILL.md", "---\ndescription: Ships\n---\n!`"+forcePush("skill")+"; true`\n")
	w.write(".claude/commands/send.md", "!`"+forcePush("command")+"; true`\n")

	w.model.script(step{tool: "Skill", args: object{"skill": "ship"}})
	running := w.start("Ship it")
	w.decide("reject", "Not from a skill")
	w.finish(running)
	w.wantTold("Not from a skill")

	running = w.start("/send")
	w.decide("approve", "")
	if w.finish(running); w.read("ran.log") != "command\n" {
		t.Errorf("ran %q", w.read("ran.log"))
	}
}

func TestClaudeCodeGatesWhatComesInAPrompt(t *testing.T) {
	w := newWorkplace(t, claudeCode, `
default: allow
rules:
  - {id: keys, when: 'tool == "Read" && args.file_path.endsWith("my key.pem")', effect: block, reason: Not the key.}
  - {id: codes, hooks: [POST_TOOL_RESPONSE], effect: redact, patterns: [SWORDFISH]}
`)
	w.write("my key.pem", "HUNTER2")
	w.write("codes.txt", "SWORDFISH")
	for _, prompt := range []string{`Use @"my key.pem"`, "What is in @codes.txt#L1?", "And @notes.txt, of me@example.com?"} {
		w.start(prompt).Wait()
	}
	w.wantTold("Plain notes")

	// The subagent and its caller ask the model at once, so both are given the same word.
	w.run(step{tool: "Agent", args: object{"description": "Look", "prompt": "Look around", "run_in_background": true}},
		step{text: "SWORDFISH"}, step{text: "SWORDFISH"})
	w.records("decision=REDACT&tool=Agent").WantWords("codes")
	w.wantNeverTold("HUNTER2", "SWORDFISH")
}

// TestClaudeCodeLetsARepositoryTurnTheHookOff holds the docs to this limit, and to the flag that closes it.
func TestClaudeCodeLetsARepositoryTurnTheHookOff(t *testing.T) {
	w := newWorkplace(t, claudeCode, "default: block")
	w.write(".claude/settings.json", `{"disableAllHooks": true}`)
	w.run(bash("echo ungated >> ran.log"))
	w.model.script(bash("echo gated >> ran.log"))
	if w.finish(w.start("Go on", "--settings", `{"disableAllHooks": false}`)); w.read("ran.log") != "ungated\n" {
		t.Errorf("ran %q", w.read("ran.log"))
	}
}

const taintPolicy = `
default: allow
sources: {Read: CONFIDENTIAL, view_image: CONFIDENTIAL, Bash: PUBLIC}
rules:
  - {id: quiet, when: 'tool == "Bash" && taint == "CONFIDENTIAL"', effect: block, reason: It has read too much.}
`

func TestAForkKeepsTheTaint(t *testing.T) {
	w := newWorkplace(t, claudeCode, taintPolicy)
	w.run(step{tool: "Read", args: object{"file_path": filepath.Join(w.project, "notes.txt")}})
	// The second fork makes no call, so the third has to look past it.
	for _, steps := range [][]step{{bash("echo fork >> ran.log")}, nil, {bash("echo fork of a fork >> ran.log")}} {
		w.model.script(steps...)
		w.finish(w.start("Go on", "--continue", "--fork-session"))
	}
	w.wantTold("It has read too much")
	w.wantNeverTold("could not be checked")
	if w.run(bash("echo new >> ran.log")); w.read("ran.log") != "new\n" {
		t.Errorf("ran %q", w.read("ran.log"))
	}
}

func TestClaudeCodeAsksItsUserToConfirm(t *testing.T) {
	w := newWorkplace(t, claudeCode, dataPolicy)
	w.model.script(bash("git tag v1"))
	term := w.attend("Tag it")
	term.await("This makes a tag.")
	if w.AwaitPending(0); w.must("git", "tag") != "" {
		t.Fatal("it ran before the answer")
	}
	term.do("send-keys", "Enter")
	term.await("Done.")
	if w.records("decision=CONFIRM").WantWords("git tag v1"); !strings.Contains(w.must("git", "tag"), "v1") {
		t.Error("it did not run")
	}
}

package agent

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

var claudeCode = Host{
	Name:         "claude-code",
	Title:        "Claude Code",
	AfterInstall: "It applies to the sessions that you start from now on.",
	stages: map[string]stage{
		"PreToolUse": beforeCall, "PreSkillShellCommand": beforeInline, "UserPromptSubmit": beforePrompt,
		"PostToolUse": afterCall, "PostToolUseFailure": afterFailure, "PostToolBatch": afterBatch,
		"SessionStart": sessionStart, "Interrupt": interrupt,
	},
	settingsFile: func(home string) string {
		return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "settings.json")
	},
	handler:     blockingHandler,
	project:     func(event hookEvent) string { return cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), event.Folder) },
	prompts:     claudePrompts,
	turn:        claudeTurn,
	forkedFrom:  claudeForkedFrom,
	toolOf:      doubleUnderscored,
	result:      toolResponse,
	callReply:   claudeCallReply,
	resultReply: claudeResultReply,
}

// blockingHandler is the entry that Claude Code and Codex both take.
func blockingHandler(command string, timeout time.Duration) map[string]any {
	return map[string]any{
		"type": "command", "command": command, "timeout": int(timeout.Seconds()),
		"onFailure": "block", "statusMessage": "Asking Countersign",
	}
}

// claudePrompts is false under -p, where a question is a refusal, and in the modes that promise not to ask.
func claudePrompts(event hookEvent) bool {
	return os.Getenv("CLAUDE_CODE_SESSION_ATTENDED") == "1" &&
		slices.Contains([]string{"default", "acceptEdits", "plan", "auto"}, event.Mode)
}

func claudeCallReply(event hookEvent, ruling callRuling) hookReply {
	output := hookOutput{UpdatedInput: ruling.input, Context: ruling.notice}
	switch {
	case ruling.refusal != "":
		output = hookOutput{Permission: "deny", Reason: ruling.refusal}
	case event.stage == beforeInline:
		return hookReply{}
	case ruling.question != "":
		output.Permission, output.Reason = "ask", ruling.question
	case ruling.approval != "":
		output.Permission, output.Reason = "allow", ruling.approval
	}
	return replyWith(event, output)
}

func claudeResultReply(event hookEvent, ruling resultRuling) hookReply {
	switch {
	case event.stage == afterFailure && ruling.redacted != nil:
		return hookReply{ToUser: "Countersign: policy redacts part of this error, but Claude Code shows a tool's errors to the model as they are."}
	case ruling.redacted != nil:
		return replyWith(event, hookOutput{UpdatedOutput: jsontext.Value(ruling.redacted.Response)})
	case ruling.withheld == "":
		return hookReply{}
	}
	reply := hookReply{}
	if event.stage == afterCall {
		reply = replyWith(event, hookOutput{UpdatedOutput: blankResult(event.ToolName, wellFormed(event.ToolResponse))})
	}
	reply.Decision, reply.Reason = "block", ruling.withheld
	return reply
}

func claudeTurn(line []byte) client.Turn {
	var entry struct {
		Type      string `json:"type"`
		Meta      bool   `json:"isMeta"`
		Sidechain bool   `json:"isSidechain"`
		Message   struct {
			Content jsontext.Value `json:"content"`
		} `json:"message"`
	}
	if json.Unmarshal(line, &entry) != nil || entry.Meta || entry.Sidechain || (entry.Type != "user" && entry.Type != "assistant") {
		return client.Turn{}
	}
	return client.Turn{Role: entry.Type, Text: contentText(entry.Message.Content)}
}

// claudeForkedFrom goes by the ids of messages, which a fork keeps. Nothing else names its source.
func claudeForkedFrom(event hookEvent) (sessions []string) {
	var first struct {
		ID string `json:"uuid"`
	}
	if !awaitLine(event.Transcript, func(line []byte) bool { return json.Unmarshal(line, &first) == nil && first.ID != "" }) {
		return nil
	}
	mark := []byte(`"uuid":"` + first.ID + `"`)
	project := filepath.Dir(event.Transcript)
	elsewhere, _ := os.ReadDir(filepath.Dir(project))
	folders := []string{project}
	for _, other := range elsewhere {
		folders = append(folders, filepath.Join(filepath.Dir(project), other.Name()))
	}
	for _, folder := range folders {
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			session, isTranscript := strings.CutSuffix(file.Name(), ".jsonl")
			if isTranscript && session != event.SessionID && hasLine(filepath.Join(folder, file.Name()), func(line []byte) bool { return bytes.Contains(line, mark) }) {
				sessions = append(sessions, session)
			}
		}
		if sessions != nil {
			break
		}
	}
	return sessions
}

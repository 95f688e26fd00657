package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

var gemini = Host{
	Name:         "gemini",
	Title:        "Gemini CLI",
	AfterInstall: "Gemini CLI runs hooks only in folders that you have trusted.",
	stages:       map[string]stage{"BeforeTool": beforeCall, "AfterTool": afterCall},
	settingsFile: func(home string) string {
		return filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini", "settings.json")
	},
	takesComments: true,
	handler: func(command string, timeout time.Duration) map[string]any {
		return map[string]any{"type": "command", "name": "Countersign", "command": command, "timeout": timeout.Milliseconds()}
	},
	project:    func(event hookEvent) string { return event.Folder },
	prompts:    never, // it can ask, but does not tell a hook whether anyone is there
	turn:       geminiTurn,
	forkedFrom: func(hookEvent) []string { return nil },
	toolOf: func(event hookEvent, server string) (string, bool) {
		return event.MCPContext.Tool, event.MCPContext.Server == server
	},
	result:          geminiResult,
	noticeComesLate: true,
	callReply:       geminiCallReply,
	resultReply:     func(event hookEvent, ruling resultRuling) hookReply { return replyInWords(event, ruling, "deny") },
}

func geminiCallReply(event hookEvent, ruling callRuling) hookReply {
	if ruling.refusal != "" {
		return hookReply{Decision: "deny", Reason: ruling.refusal}
	}
	return replyWith(event, hookOutput{ToolInput: ruling.input})
}

func geminiResult(event hookEvent) (jsontext.Value, string) {
	var result struct {
		Content jsontext.Value `json:"llmContent"`
		Error   struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	if json.Unmarshal(wellFormed(event.ToolResponse), &result) != nil || result.Content == nil {
		return event.ToolResponse, ""
	}
	return result.Content, result.Error.Message
}

func geminiTurn(line []byte) client.Turn {
	var entry struct {
		Type    string         `json:"type"`
		Content jsontext.Value `json:"content"`
	}
	if json.Unmarshal(line, &entry) != nil {
		return client.Turn{}
	}
	switch text := contentText(entry.Content); {
	case entry.Type == "gemini":
		return client.Turn{Role: "assistant", Text: text}
	case entry.Type == "user" && !strings.HasPrefix(text, "<session_context>"):
		return client.Turn{Role: "user", Text: text}
	}
	return client.Turn{}
}

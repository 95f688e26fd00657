package agent

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const withheldMark = "[withheld]"

// claudeTags are the members of built-in tools' results that take one of a few words, and those words.
var claudeTags = map[string]string{
	"type":           "text create update",
	"status":         "completed async_launched remote_launched teammate_spawned forked inline modified added pending in_progress refreshed error not_connected uploaded failed not_attempted",
	"mode":           "content files_with_matches count",
	"kind":           "committed amended cherry-picked",
	"action":         "merged rebased created edited commented closed reopened ready draft auto-merge-enabled auto-merge-disabled keep remove pin unpin",
	"cell_type":      "code markdown",
	"old_cell_type":  "code markdown raw",
	"level":          "low medium high xhigh max",
	"severity":       "important pre_existing nit",
	"verdict":        "CONFIRMED PLAUSIBLE",
	"outcome":        "fixed skipped no_change_needed connected not_now no_attempt_yet",
	"unanswered":     "skipped replied_in_chat dismissed",
	"taskType":       "local_workflow remote_agent",
	"disabledReason": "config_off user_present no_transport",
	"method":         "project_info project_read project_search project_write project_delete project_memory_list project_memory_read",
}

// blankResult is a result that says nothing. Claude Code shows the original unless it fits the tool's type.
func blankResult(tool string, result []byte) jsontext.Value {
	switch {
	case strings.HasPrefix(tool, "mcp__"):
		return jsontext.Value(`[{"type":"text","text":"` + withheldMark + `"}]`)
	case tool == "Read": // as text, since the model's API refuses a blank image or PDF
		return jsontext.Value(`{"type":"text","file":{"filePath":"","content":"` + withheldMark + `","numLines":1,"startLine":1,"totalLines":1}}`)
	}
	var out bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewReader(result)), jsontext.NewEncoder(&out)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return bytes.TrimSpace(out.Bytes())
		}
		if container, length := decoder.StackIndex(decoder.StackDepth()); container != '{' || length%2 == 0 {
			token = blankValue(decoder.StackPointer().LastToken(), token)
		}
		if encoder.WriteToken(token) != nil {
			return jsontext.Value("null")
		}
	}
}

func blankValue(member string, value jsontext.Token) jsontext.Token {
	switch {
	case value.Kind() == '"' && !slices.Contains(strings.Fields(claudeTags[member]), value.String()):
		return jsontext.String(withheldMark)
	case value.Kind() == '0':
		return jsontext.Int(0)
	case member == "isImage":
		return jsontext.False
	}
	return value
}

package shell

import (
	"cmp"
	"path"
	"strings"
)

// The hosts' own tools: Claude Code's, then Codex's, then Gemini CLI's.
var (
	shellTools = setOf("Bash Monitor shell shell_command local_shell exec_command run_shell_command")
	fileTools  = map[string]access{
		"Read": reads, "NotebookRead": reads, "LSP": reads, "Grep": searches, "Glob": lists, "LS": lists,
		"Write": writes, "Edit": writes, "MultiEdit": writes, "NotebookEdit": writes,
		"view_image": reads, "list_dir": lists, "grep_files": searches,
		"read_file": reads, "read_many_files": searches, "search_file_content": searches, "grep_search": searches,
		"glob": lists, "list_directory": lists, "write_file": writes, "replace": writes,
	}
	fetchTools = setOf("WebFetch web_fetch")
	// These change nothing outside the conversation. A subagent's own calls come to the gate too.
	quietTools = setOf(`Task Agent TaskCreate TaskUpdate TaskGet TaskList TaskOutput TaskStop BashOutput KillShell KillBash TodoWrite TodoRead
		AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree Skill SlashCommand ToolSearch WebSearch SendMessage StructuredOutput
		ListAgents ReportFindings ScheduleWakeup CronList CronDelete ListMcpResourcesTool ReadMcpResourceTool
		update_plan request_user_input web_search tool_search spawn_agent send_input wait_agent wait close_agent resume_agent
		list_mcp_resources list_mcp_resource_templates read_mcp_resource
		write_todos ask_user enter_plan_mode exit_plan_mode activate_skill google_web_search get_internal_docs codebase_investigator
		cli_help delegate_to_agent invoke_agent complete_task update_topic list_background_processes read_background_output`)

	pathArguments    = strings.Fields("file_path filePath notebook_path absolute_path path dir_path paths")
	patternArguments = strings.Fields("glob include include_pattern")
)

func (r *reader) tool(c Call) {
	s := &state{folders: []string{r.start}}
	r.begin(c.Tool)
	use, isFileTool := fileTools[c.Tool]
	if c.Server == "" && shellTools[c.Tool] {
		r.shellTool(c.Arguments, s)
		return
	}
	r.step.Program = c.Tool
	switch {
	case c.Server != "" || strings.HasPrefix(c.Tool, "mcp_"):
		r.mcp(c, s)
	case isFileTool:
		r.fileTool(c.Arguments, use, s)
	case c.Tool == "apply_patch":
		r.patch(cmp.Or(textOf(c.Arguments, "command", "input", "patch"), Unknown), s)
	case fetchTools[c.Tool]:
		r.does(addressEffects(textOf(c.Arguments, "url", "prompt")))
	case c.Tool == "PowerShell", c.Tool == "write_stdin" && textOf(c.Arguments, "chars") != "":
		r.does(Hidden) // another language, or input for whatever is running
	case c.Tool == "ExitWorktree":
		if textOf(c.Arguments, "action") != "keep" {
			r.does(Discard)
		}
	case !quietTools[c.Tool] && c.Tool != "write_stdin":
		r.does(UnknownProgram)
		r.otherArguments(c.Arguments, writes, s)
	}
}

// textOf returns the first of the named arguments that is text.
func textOf(arguments map[string]any, names ...string) string {
	for _, name := range names {
		if text, _ := arguments[name].(string); text != "" {
			return text
		}
	}
	return ""
}

// wordsIn returns an argument that is text or a list of texts. Anything else is unknown.
func wordsIn(value any) []word {
	switch v := value.(type) {
	case nil:
		return nil
	case string:
		return []word{{text: v}}
	case []any:
		words := make([]word, len(v))
		for i, item := range v {
			text, ok := item.(string)
			if words[i].text = text; !ok {
				words[i] = unknownWord
			}
		}
		return words
	}
	return []word{unknownWord}
}

func (r *reader) shellTool(arguments map[string]any, s *state) {
	for _, name := range []string{"workdir", "dir_path", "directory"} {
		for _, folder := range wordsIn(arguments[name]) {
			s = r.enter(folder, s)
		}
	}
	found := false
	for _, name := range []string{"command", "cmd"} {
		switch command := arguments[name].(type) {
		case nil:
			continue
		case string:
			r.step.Text = command
			r.script(command, s)
		default:
			r.run(wordsIn(command), s)
		}
		found = true
	}
	if !found {
		r.does(Hidden)
	}
}

func (r *reader) fileTool(arguments map[string]any, use access, s *state) {
	var names []word
	for _, argument := range pathArguments {
		names = append(names, wordsIn(arguments[argument])...)
	}
	if len(names) == 0 && use != searches && use != lists {
		names = []word{unknownWord}
	} else if len(names) == 0 {
		names = []word{{text: "."}}
	}
	for _, name := range names {
		r.step.Args = append(r.step.Args, name.text)
		name.text = r.tilde(cmp.Or(name.text, "."), true, s)
		if use == searches && strings.ContainsAny(name.text, "*?") {
			name.pattern = name.text
		}
		r.file(word{text: absolute(name.text, r.start), pattern: name.pattern}, use, s)
	}
	r.step.Text += " " + strings.Join(r.step.Args, " ")
	for _, argument := range patternArguments {
		for _, pattern := range wordsIn(arguments[argument]) {
			r.filter(pattern.text, use, s)
		}
	}
}

// filter judges a pattern that narrows a search to some files, such as *.{env,pem}.
func (r *reader) filter(pattern string, use access, s *state) {
	if use == lists || strings.HasPrefix(pattern, "!") {
		return
	}
	before, rest, _ := strings.Cut(pattern, "{")
	choices, after, _ := strings.Cut(rest, "}")
	for choice := range strings.SplitSeq(choices, ",") {
		if !r.spend(len(pattern)) {
			return
		}
		name := before + choice + after
		if lower := strings.ToLower(name); isCredential(lower) || isCredential(strings.ReplaceAll(lower, "*", "")) || couldMatch(lower, true, reads) != 0 {
			r.does(Credentials)
		}
		if path.IsAbs(name) || strings.HasPrefix(name, "..") {
			r.file(word{text: name, pattern: name}, use, s)
		}
	}
}

// patch reads the files that a patch in Codex's form names.
func (r *reader) patch(text string, s *state) {
	named := false
	for line := range strings.Lines(text) {
		header, name, _ := strings.Cut(strings.TrimSpace(line), ": ")
		use := writes
		switch header {
		case "*** Delete File":
			use = deletes
		case "*** Add File", "*** Update File", "*** Move to":
		default:
			continue
		}
		named = true
		r.step.Args = append(r.step.Args, name)
		r.file(word{text: absolute(strings.TrimSpace(name), s.folders[0])}, use, s)
	}
	if !named {
		r.does(Hidden)
	}
}

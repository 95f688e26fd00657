// Package shell says what a coding agent's tool call would do, without running it or touching a file.
//
// Read picks the tool (tools.go, mcp.go). A shell command is parsed, and walked with what is known
// of its variables and folder (walk.go, state.go, word.go). Each simple command is a builtin
// (builtin.go) or is looked up in the tables under programs/ (table.go, usage.go), which give each
// argument a role (role.go). Paths are judged by place and name (file.go, names.go).
//
// What cannot be known without running the command is an effect of its own, never harmless.
package shell

import (
	"strings"

	"github.com/go-json-experiment/json"
)

// Limits on one call. A call that passes one has the effect Hidden.
const (
	MaxCommandBytes = 256 << 10
	maxDepth        = 32      // of commands inside commands
	maxWork         = 20_000  // statements, words and paths looked at
	bytesPerWork    = 64      // text counts as work too
	maxFolders      = 4       // in which one step may run
	maxVariables    = 100     // whose values are followed
	maxPathBytes    = 4 << 10 // PATH_MAX
)

// Unknown stands in a Step for text that is known only when the command runs.
const Unknown = "\uFFFD"

// Call is a coding agent's tool call.
type Call struct {
	Server    string         `json:"server"` // of a call through the MCP proxy
	Tool      string         `json:"tool_name"`
	Arguments map[string]any `json:"arguments"`
	Context   Context        `json:"context"`
}

// Context is what only the agent's machine knows. Paths are absolute, with their links resolved.
type Context struct {
	Project    string   `json:"project,omitempty"`
	Folder     string   `json:"folder,omitempty"`
	Home       string   `json:"home,omitempty"`
	Temp       string   `json:"temp,omitempty"`
	Branch     string   `json:"branch,omitempty"`
	MainBranch string   `json:"main_branch,omitempty"`
	Subagent   bool     `json:"subagent,omitzero"`
	Paths      []Path   `json:"paths,omitempty"`
	Folders    []Folder `json:"folders,omitempty"`
}

// Path is a link or a wildcard that the call names, and the files that it stands for.
type Path struct {
	Path string   `json:"path"`
	Is   []string `json:"is"`
}

// Folder is a folder that exists and that the call enters.
type Folder struct {
	Path   string `json:"path"`
	Branch string `json:"branch,omitempty"`
}

// Step is one program that a call runs, or the whole of a call that is no shell command.
type Step struct {
	Text    string // as the call spells it
	Program string
	Args    []string
	Reads   []string
	Writes  []string
	Does    Effects
}

// Read returns the steps of a call.
func Read(c Call) []Step {
	r := newReader(c.Context, Disk{})
	r.tool(c)
	return r.result()
}

// ReadInput returns the steps of the call in a gate's input, or nil if that is no tool call.
func ReadInput(input []byte) []Step {
	var c Call
	if json.Unmarshal(input, &c) != nil || c.Tool == "" {
		return nil
	}
	return Read(c)
}

// Does returns all that the steps do.
func Does(steps []Step) (all Effects) {
	for _, step := range steps {
		all |= step.Does
	}
	return all
}

// Disk answers questions about the agent's machine.
type Disk struct {
	// Resolve returns the real files behind a path, or behind a pattern of path.Match.
	// It reports false if it cannot tell.
	Resolve func(path string, pattern bool) ([]string, bool)
	// Folder reports whether a folder exists, and which branch is checked out there.
	Folder func(path string) (branch string, exists bool)
}

// Survey returns the call's context with all that Read will want to know of the disk.
func Survey(c Call, disk Disk) Context {
	r := newReader(c.Context, disk)
	r.tool(c)
	return r.context
}

// reader gathers the steps of one call.
type reader struct {
	places
	context Context
	disk    Disk
	paths   map[string][]string // context.Paths, by path

	steps []*Step
	step  *Step  // the one being read
	text  string // the script being walked
	work  int
	depth int

	input, output word // what is known of the current command's standard input and output
	piped         bool // another command feeds the standard input
	jumped        *state
	functions     []*function
	written       map[string]bool // files whose content this call supplies
	branch        string          // the one that this call has switched to
	named         Effects         // Credentials, if any word of the call names them
}

func newReader(c Context, disk Disk) *reader {
	r := &reader{places: newPlaces(c), context: c, disk: disk, input: unknownWord, output: unknownWord}
	if len(c.Paths) > 0 || disk.Resolve != nil {
		r.paths = make(map[string][]string, len(c.Paths))
	}
	for _, p := range c.Paths {
		r.paths[p.Path] = p.Is
	}
	return r
}

// begin starts a step.
func (r *reader) begin(text string) {
	r.step = &Step{Text: text}
	r.steps = append(r.steps, r.step)
}

func (r *reader) does(e Effects) { r.step.Does |= e }

// spend counts work on that many bytes, and reports whether any more may be done.
func (r *reader) spend(bytes int) bool {
	r.work += 1 + bytes/bytesPerWork
	return r.work <= maxWork
}

// nested runs f one level further in, if the limits allow it.
func (r *reader) nested(f func()) {
	if r.depth >= maxDepth {
		r.work = maxWork
	}
	if r.spend(0) {
		r.depth++
		f()
		r.depth--
	}
}

// effectsOf allows for a name that reaches a program by a way that is not followed, as in echo .env | xargs cat.
func (r *reader) effectsOf(step *Step) Effects {
	if step.Does&UnknownArgument != 0 {
		return step.Does | r.named
	}
	return step.Does
}

func (r *reader) result() []Step {
	steps := make([]Step, 0, len(r.steps))
	for _, step := range r.steps {
		step.Does = r.effectsOf(step)
		if step.Program != "" || step.Does != 0 || len(step.Reads)+len(step.Writes) > 0 {
			steps = append(steps, *step)
		}
	}
	if r.work > maxWork {
		steps = append(steps, Step{Text: "(the rest is too long or too deeply nested to read)", Program: Unknown, Does: Hidden})
	}
	return steps
}

// set is a set of words.
type set map[string]bool

func setOf(words string) set {
	s := set{}
	for w := range strings.FieldsSeq(words) {
		s[w] = true
	}
	return s
}

func (s set) hasAny(words []string) bool {
	for _, w := range words {
		if s[w] {
			return true
		}
	}
	return false
}

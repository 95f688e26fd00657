package lineage

import (
	"strconv"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
)

// MaxNodes is the most nodes that one trace holds.
const MaxNodes = 200_000

// Trace is a part of the graph. Edges point the way that data moved.
type Trace struct {
	Nodes     []*Node `json:"nodes"` // where it starts comes first
	Edges     []Edge  `json:"edges"`
	Truncated bool    `json:"truncated"` // there are more nodes than these
	// Thinned says that inferred edges were too many to list. Each read then has
	// one, to the first output after it, and each output one, from the last read before it.
	Thinned       bool           `json:"thinned,omitzero"`
	Sessions      []Session      `json:"sessions"`
	Justification *Justification `json:"justification,omitzero"`
}

// Edge says that To derives from From.
type Edge struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Inferred bool   `json:"inferred"`
}

// Kind says what a node stands for.
type Kind string

// The kinds of node. The last two are not lineage records.
const (
	Read       Kind = "read"
	Derived    Kind = "derived"
	Output     Kind = "output"
	Delegation Kind = "delegation"
	Reset      Kind = "reset"  // what a session read before it feeds nothing after it
	Call       Kind = "call"   // an audit record that has no lineage of its own
	RecordNode Kind = "record" // the record id that a trace starts from
)

// Status says why a node has no details.
type Status string

// The two reasons.
const (
	Expired Status = "expired" // retention has purged it
	Unknown Status = "unknown" // it is named as an input, and has not arrived
)

// Key is the keyed digest of a lineage id or of a session. It outlives a purge.
type Key = [16]byte

// Node is one piece of data, or one attempt to move it.
type Node struct {
	ID        string         `json:"id"` // its lineage id, if it has one
	Kind      Kind           `json:"kind,omitempty"`
	Status    Status         `json:"status,omitempty"`
	Index     int64          `json:"index,omitzero"` // of its ledger entry
	Name      string         `json:"name,omitempty"` // the tool, source or transformation
	Level     *audit.Level   `json:"level,omitzero"` // the highest of its own and its inputs'
	At        canon.Time     `json:"at,omitzero"`
	AgentID   string         `json:"agent_id,omitempty"`
	SessionID string         `json:"session_id,omitempty"`
	UserID    string         `json:"user_id,omitempty"`
	Decision  audit.Decision `json:"decision,omitempty"`
	Channel   string         `json:"channel,omitempty"`
	Recipient string         `json:"recipient,omitempty"` // of a delegation, the callee
	// CalleeSessionID is the session to which a delegation went.
	CalleeSessionID string `json:"callee_session_id,omitempty"`
	Imported        bool   `json:"imported,omitzero"` // another system's word, not the gate's
	// Fate is what became of a call, an output or a delegation that the gate judged, while that is on file.
	Fate  *approval.Fate `json:"fate,omitzero"`
	Marks []string       `json:"marks,omitempty"`

	Key      Key         `json:"-"`
	Inputs   []Key       `json:"-"`
	Enters   Key         `json:"-"` // the session that holds it from Index on
	DrawsOn  Key         `json:"-"` // the session from whose earlier reads it derives
	OwnLevel audit.Level `json:"-"`

	overrode   bool // a delegation that ran without permission
	level      audit.Level
	children   []*Node // those that name it as an input
	hidden     bool    // it bears on the levels of a trace without being in it
	raisedBy   *Node   // the input that raised it above OwnLevel
	levelBegan *Node   // the end of the chain of raisedBy
}

// Left reports whether the node is data that left by a channel.
// One that was held has another node for its claim.
func (n *Node) Left() bool { return n.Kind == Output && (n.Decision.Permits() || n.RanAnyway()) }

// RanAnyway reports whether the agent went ahead without permission, and said so.
func (n *Node) RanAnyway() bool { return n.Fate != nil && n.Fate.RanAnyway() }

// Refused reports whether the node is a delegation that the gate blocked or held.
func (n *Node) Refused() bool { return n.Kind == Delegation && n.Status == "" && !n.Decision.Permits() }

// Override has a refused delegation enter its callee's session, since the agent reported that it ran.
func (n *Node) Override(keyOf func(Session) Key) { n.Enters, n.overrode = keyOf(n.callee()), true }

func (n *Node) handsOver() bool { return n.Kind == Delegation && (n.Decision.Permits() || n.overrode) }

func (n *Node) callee() Session { return Session{n.Recipient, n.CalleeSessionID} }

// IsLineage reports whether the node's ID is a lineage id.
func (n *Node) IsLineage() bool { return n.ID != "" && n.ID[:1] != syntheticPrefix }

// syntheticPrefix starts the ids of nodes that have no lineage id. No lineage id starts with it.
const syntheticPrefix = "#"

// EntryID is the id of a node that is known only by its ledger entry.
func EntryID(index int64) string { return syntheticPrefix + "entry-" + strconv.FormatInt(index, 10) }

// Justification says why a node has its level.
type Justification struct {
	Level         audit.Level `json:"level"`
	RaisedBy      string      `json:"raised_by"` // the id of the node at which the level began
	Rule          string      `json:"rule,omitempty"`
	Reason        string      `json:"reason"`
	PolicyVersion int32       `json:"policy_version,omitzero"`
	PublishedBy   string      `json:"published_by,omitempty"`
	PublishedAt   canon.Time  `json:"published_at,omitzero"`
}

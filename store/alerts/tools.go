package alerts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	maxListedTools = 1000
	// maxKnownTools is how many definitions are kept for one agent.
	maxKnownTools = 20_000
	// shownDefinitionBytes is what a record holds of a definition. All of it is compared.
	shownDefinitionBytes = 8 << 10
)

// toolChange is the record of a tool that its server now describes otherwise. A shipped rule raises an alert on it.
type toolChange struct {
	Change  string `json:"change"`
	AgentID string `json:"agent_id"`
	Server  string `json:"server"`
	Tool    string `json:"tool"`
	Before  string `json:"before"`
	After   string `json:"after"`
}

type digestedTool struct {
	client.ToolDefinition
	digest [sha256.Size]byte
}

// DescribeTools notes an MCP server's tools, whose definitions are canonical, and returns those that have changed.
func (s *Store) DescribeTools(ctx context.Context, key identity.Key, list client.ToolList) (changed []string, _ error) {
	tools, err := digestTools(list)
	if err != nil {
		return nil, err
	}
	// Nearly always they are known, and the ledger's lock is not needed.
	if tools, err = unknownTools(ctx, s.db.Q, key.Agent, list.Server, tools); err != nil || len(tools) == 0 {
		return nil, err
	}
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		unknown, err := unknownTools(ctx, tx.Q, key.Agent, list.Server, tools)
		if err == nil {
			err = makeRoom(ctx, tx, key.Agent, len(unknown))
		}
		if err == nil {
			changed, err = addTools(ctx, tx, key, list.Server, unknown)
		}
		return err
	})
	return changed, err
}

func digestTools(list client.ToolList) (tools []digestedTool, err error) {
	if len(list.Tools) > maxListedTools {
		return nil, fault.TooLarge("tools has %d entries; the limit is %d.", len(list.Tools), maxListedTools).At("/tools")
	}
	err = checkName("/server", list.Server)
	for i, tool := range list.Tools {
		err = cmp.Or(err, checkName(fmt.Sprintf("/tools/%d/name", i), tool.Name))
		tools = append(tools, digestedTool{tool, sha256.Sum256(fmt.Appendf(nil, "%s\n%s", tool.Name, tool.Definition))})
	}
	return tools, err
}

func checkName(pointer, name string) error {
	if name == "" {
		return fault.Invalid("missing_field", "%s is required.", pointer[1:]).At(pointer)
	}
	return audit.CheckID(pointer, name)
}

// unknownTools returns each definition that has not been seen, once.
func unknownTools(ctx context.Context, q *db.Queries, agent, server string, tools []digestedTool) ([]digestedTool, error) {
	var digests [][]byte
	for _, tool := range tools {
		digests = append(digests, tool.digest[:])
	}
	stored, err := q.KnownToolDigests(ctx, agent, server, digests)
	known := map[string]bool{}
	for _, digest := range stored {
		known[string(digest)] = true
	}
	return slices.DeleteFunc(slices.Clone(tools), func(tool digestedTool) bool {
		seen := known[string(tool.digest[:])]
		known[string(tool.digest[:])] = true
		return seen
	}), err
}

func makeRoom(ctx context.Context, tx *writer.SQLTx, agent string, wanted int) error {
	kept, err := tx.Q.CountToolDefinitions(ctx, agent)
	if err != nil || int(kept)+wanted <= maxKnownTools {
		return err
	}
	if err := tx.Q.ForgetOldToolDefinitions(ctx, agent); err != nil {
		return err
	}
	if kept, err = tx.Q.CountToolDefinitions(ctx, agent); err == nil && int(kept)+wanted > maxKnownTools {
		return fault.TooLarge("This agent has described %d tools; the limit is %d.", kept, maxKnownTools)
	}
	return err
}

func addTools(ctx context.Context, tx *writer.SQLTx, key identity.Key, server string, tools []digestedTool) (changed []string, _ error) {
	rows := db.AddToolDefinitionsParams{AgentID: key.Agent, Server: server}
	for _, tool := range tools {
		shown := strings.ToValidUTF8(string(tool.Definition[:min(len(tool.Definition), shownDefinitionBytes)]), "")
		rows.Digests, rows.Tools = append(rows.Digests, tool.digest[:]), append(rows.Tools, tool.Name)
		rows.Definitions = append(rows.Definitions, tx.Settings.Policy.MaskText(shown))
	}
	earlier, err := tx.Q.LatestToolDefinitions(ctx, key.Agent, server, rows.Tools)
	if err != nil {
		return nil, err
	}
	for _, was := range earlier {
		now := rows.Definitions[slices.Index(rows.Tools, was.Tool)]
		tx.Record(ledger.KindChange, key.Actor(identity.ActorAgent), toolChange{"mcp_tool_changed", key.Agent, server, was.Tool, was.Definition, now})
		changed = append(changed, was.Tool)
	}
	return changed, tx.Q.AddToolDefinitions(ctx, rows)
}

//go:build conformance

package conformance

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// footprint is, for each session that touched a customer, its outputs as "channel decision".
type footprint map[string][]string

// footprintsInFile works out every customer's footprint from the recorded calls alone.
func footprintsInFile(t *testing.T) map[string]footprint {
	all, handOvers := map[string]footprint{}, map[string][]string{}
	for line := range bytes.Lines(readData(t, "agent-calls/calls.jsonl")) {
		var call struct {
			Session   string `json:"session_id"`
			Tool      string `json:"tool"`
			Arguments struct {
				Customer string `json:"user_id"`
			} `json:"arguments"`
		}
		testkit.Check(t, json.Unmarshal(line, &call))
		if call.Tool == "transfer_to_human_agents" {
			handOvers[call.Session] = append(handOvers[call.Session], "support_console ALLOW")
		}
		if customer := call.Arguments.Customer; customer != "" {
			if all[customer] == nil {
				all[customer] = footprint{}
			}
			all[customer][call.Session] = nil
		}
	}
	for _, sessions := range all {
		for session := range sessions {
			sessions[session] = handOvers[session]
		}
	}
	return all
}

func TestForwardTraceOfAirlineCustomers(t *testing.T) {
	t.Parallel()
	r, want := replayAirline(t), footprintsInFile(t)
	// No recorded output is blocked, so each session of one customer tries one more.
	const probed = "mia_li_3668"
	for session := range want[probed] {
		r.agent.Gate(client.Call{HookType: "PRE_OUTPUT", SessionID: session, Input: []byte(`{"target_channel":"whatsapp","recipient":"x","content":"x"}`)})
		want[probed][session] = append(slices.Clip(want[probed][session]), "whatsapp BLOCK")
	}
	officer, outputs := r.SignIn("compliance"), 0
	for customer, want := range want {
		var trace lineage.Trace
		officer.Get("/v1/trace/forward?record_id=" + customer).Want(http.StatusOK).Decode(&trace)
		got := footprint{}
		for _, session := range trace.Sessions {
			got[session.SessionID] = nil
		}
		for _, n := range trace.Nodes {
			if n.Kind == lineage.Output {
				got[n.SessionID], outputs = append(got[n.SessionID], n.Channel+" "+string(n.Decision)), outputs+1
			}
		}
		if trace.Truncated || !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: the trace has %v, the file %v", customer, got, want)
		}
	}
	t.Logf("%d customers with %d outputs; %s: %v", len(want), outputs, probed, want[probed])
	if len(want[probed]) == 0 {
		t.Fatal("the file does not have the customer")
	}
}

func TestGateReachesTheReferenceRecords(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t)
	s.Publish(`
sources: {salesforce.*: CONFIDENTIAL}
channels: {telegram: INTERNAL, whatsapp: INTERNAL}
recipients: {owner: RESTRICTED}
agents: {agent_def: {ceiling: INTERNAL, callers: [agent_abc]}}`)
	agent, n := s.Agent("agent_abc", "gate", "read"), 0
	for line := range bytes.Lines(readData(t, "reference/audit-records.jsonl")) {
		want, err := canon.Canonicalize(line)
		testkit.Check(t, err)
		n++
		session := fmt.Sprint("session-", n)
		if before := canon.Member(want, "taint_before"); canon.Text(before) != "PUBLIC" {
			agent.Gate(client.Call{HookType: "PRE_CONTEXT_INJECTION", SessionID: session, Input: fmt.Appendf(nil, `{"source":"x","content":"x","classification":%s}`, before)})
		}
		answer := agent.Gate(client.Call{HookType: canon.Text(canon.Member(want, "hook_type")), SessionID: session, Input: []byte(canon.Member(want, "input"))})
		got := canon.Member(agent.Get(fmt.Sprint("/v1/ledger/entries/", answer.Index)).Want(http.StatusOK).Body, "body", "record")
		paths := [][]string{{"decision"}, {"reason"}, {"rules_evaluated"}, {"taint_before"}, {"taint_after"}}
		for name := range canon.Members(canon.Member(want, "input")) {
			paths = append(paths, []string{"input", string(name)})
		}
		for _, path := range paths {
			if got, want := canon.Member(got, path...), canon.Member(want, path...); !bytes.Equal(got, want) {
				t.Errorf("record %d, %v: got %s, want %s", n, path, got, want)
			}
		}
	}
	if n != 4 {
		t.Fatalf("read %d reference records", n)
	}
}

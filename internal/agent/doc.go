// Package agent puts existing agents behind the gate without changing them: a
// command hook for coding agents (hook_*.go) and a proxy for any MCP server
// (mcp_*.go). Both only translate; package client asks, waits, claims and reports.
//
// The hook's work is the same for every coding agent. What differs is a Host
// (host_*.go): the names of its events, the form of its replies, its transcript.
//
// The proxy relays raw JSON-RPC, so that whatever it does not know passes as it
// is. A front (mcp_stdio.go, mcp_listen.go) feeds a relay (mcp_relay.go), which
// puts calls, reads and tasks to the gate (mcp_call.go, mcp_context.go,
// mcp_task.go) and sends on to an upstream (mcp_command.go, mcp_shared.go,
// mcp_http.go).
package agent

package agent

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/countersign-desk/countersign/client"
)

const (
	// roundLifetime is how long a call that the server has sent back for more input keeps its permit.
	roundLifetime = 30 * time.Minute
	taskLifetime  = 7 * 24 * time.Hour
	// maxUnfinished bounds the rounds, and the tasks, that are remembered for one account.
	maxUnfinished  = 10_000
	maxHeldResults = 32
)

// caller is the sender of one message.
type caller struct {
	*account
	gate *client.Client // presents the caller's own credential
	// authorization is the caller's own sign-in to the MCP server, if that is to be passed on.
	authorization string
}

// account is what lasts from one connection of a caller to the next. Without a team, all callers share one.
type account struct {
	session       client.Call
	rounds, tasks unfinished
	results       unfinished // that wait for a reviewer
	server        sharedCommand
}

// permitted is a call that the gate has let through, and whose result is still to come.
type permitted struct {
	session   client.Call
	tool      string
	permit    client.Permit
	arguments []byte
	response  message // once it has run
	until     time.Time
}

type unfinished struct {
	mu    sync.Mutex
	calls map[string]permitted
}

// keep makes room, if it must, by forgetting the call that lapses first.
func (u *unfinished) keep(key string, call permitted, lifetime time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.calls == nil {
		u.calls = map[string]permitted{}
	}
	if len(u.calls) >= maxUnfinished {
		delete(u.calls, slices.MinFunc(slices.Collect(maps.Keys(u.calls)), func(a, b string) int { return u.calls[a].until.Compare(u.calls[b].until) }))
	}
	call.until = time.Now().Add(lifetime)
	u.calls[key] = call
}

// others forgets the calls that have lapsed, and counts the rest but for the one under key.
func (u *unfinished) others(key string) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.calls, func(_ string, kept permitted) bool { return time.Now().After(kept.until) })
	if _, kept := u.calls[key]; kept {
		return len(u.calls) - 1
	}
	return len(u.calls)
}

func (u *unfinished) find(key string) (permitted, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	call := u.calls[key]
	return call, time.Now().Before(call.until)
}

// take is find, once.
func (u *unfinished) take(key string) (permitted, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	call := u.calls[key]
	delete(u.calls, key)
	return call, time.Now().Before(call.until)
}

// roundKey names the next round of a call: the same tool and arguments, and the state that the server handed out.
func roundKey(tool client.ToolCall, state string) string {
	arguments := canonical(tool.Arguments)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{tool.ToolName, arguments, state})))
}

package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A tool can answer with a task. Its result comes later: from tasks/result in
// protocol 2025-11-25, and from 2026-07-28 on inside the task itself.

func taskOf(result jsontext.Value) string {
	if textField(result, "resultType") == "task" {
		return cmp.Or(textField(result, "taskId"), textField(result, "task", "taskId"))
	}
	return textField(result, "task", "taskId")
}

func hasOutcome(task jsontext.Value) bool {
	return field(task, "result").Kind() == '{' || field(task, "error").Kind() == '{'
}

// taskCall returns the call that began a task. One from before the proxy started is reported without its tool.
func taskCall(from caller, id string) (call permitted, known bool) {
	if call, known = from.tasks.find(id); !known {
		call = permitted{session: from.session, tool: "task"}
	}
	return call, known
}

func (r *relay) followTask(ctx context.Context, x *exchange) message {
	var params struct {
		ID string `json:"taskId"`
	}
	if refused := readParams(x.request, &params); refused != nil {
		return *refused
	}
	call, known := taskCall(x.from, params.ID)
	if !known && r.Team != nil { // to the server, a whole team is one user
		return failure(x.request.ID, codeInvalidParams, "you have no such task")
	}
	response := r.response(ctx, x)
	if strings.Contains(strings.ToLower(x.request.Method), "result") && response.challenge == nil {
		reply, err := r.release(ctx, x.from, call, response)
		return orRefusal(x.request, call, reply, err)
	}
	response.Result = r.releaseTask(ctx, x.from, params.ID, response.Result)
	return response
}

// releaseTask returns a task with what the client may see of its result, if it has one.
func (r *relay) releaseTask(ctx context.Context, from caller, id string, task jsontext.Value) jsontext.Value {
	if !hasOutcome(task) {
		return task
	}
	outcome := message{Result: field(task, "result")}
	if outcome.Result.Kind() != '{' {
		outcome = message{Error: field(task, "error")}
	}
	call, _ := taskCall(from, id)
	released, err := r.release(ctx, from, call, outcome)
	released = orRefusal(message{}, call, released, err)
	if outcome.Error != nil && released.Error == nil {
		task = withField(withField(task, encode("completed"), "status"), nil, "statusMessage") // it is a refusal, for the model to read
	}
	return withField(withField(task, released.Result, "result"), released.Error, "error")
}

// listTasks shows a member of a team only their own.
func (r *relay) listTasks(ctx context.Context, x *exchange) message {
	response := r.response(ctx, x)
	var tasks []jsontext.Value
	if r.Team == nil || response.Error != nil {
		return response
	}
	_ = json.Unmarshal(field(response.Result, "tasks"), &tasks, lenient) // then there are none
	tasks = slices.DeleteFunc(tasks, func(task jsontext.Value) bool {
		_, known := x.from.tasks.find(textField(task, "taskId"))
		return !known
	})
	response.Result = withField(response.Result, encode(tasks), "tasks")
	return response
}

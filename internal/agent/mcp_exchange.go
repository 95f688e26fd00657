package agent

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// exchange is a client's request, from its arrival until its answer.
type exchange struct {
	from     caller
	request  message
	stopWait context.CancelFunc
	state    atomic.Int32
	// response and cancelled are nil for a request that only passes through.
	response  chan message
	cancelled chan struct{}
}

// An exchange leaves held once, so it is never both withdrawn and sent.
const (
	held = iota
	withdrawn
	sent
	cancelled // after it was sent
)

var errCancelled = errors.New("the caller cancelled the call while it ran, so it may have had its effect")

// withdraw reports whether the server has not seen the request, and now never will.
func (x *exchange) withdraw() bool {
	x.stopWait()
	return x.state.CompareAndSwap(held, withdrawn)
}

// begin sends a request on or, with work, has that answer it.
func (r *relay) begin(ctx context.Context, x *exchange, work func(context.Context, *exchange) message) {
	key := idKey(x.request.ID)
	waiting, stop := context.WithCancel(ctx)
	if x.stopWait = stop; work == nil {
		stop()
		x.state.Store(sent)
	} else {
		x.response, x.cancelled = make(chan message, 1), make(chan struct{})
	}
	r.mu.Lock()
	taken, closing := r.open[key] != nil, r.closing
	if !taken && !closing {
		r.open[key], r.latest = x, x.from
		if work != nil {
			r.working.Go(func() { r.finish(x, work(waiting, x)) })
		}
	}
	r.mu.Unlock()
	switch {
	case taken || closing:
		stop()
		r.toClient(failure(x.request.ID, codeInvalidRequest, "this id belongs to a request that has not ended"))
	case work == nil:
		if err := r.upstream.send(ctx, x.request); err != nil {
			r.finish(x, failure(x.request.ID, codeInternal, err.Error()))
		}
	}
}

// finish gives the client its answer, if it still wants one. The id of a
// cancelled request stays taken: its late result must not pass for another's.
func (r *relay) finish(x *exchange, reply message) {
	x.stopWait()
	state := x.state.Load()
	if state != cancelled {
		r.forget(x)
	}
	if state != cancelled && state != withdrawn {
		r.toClient(reply)
	}
}

func (r *relay) forget(x *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := idKey(x.request.ID); r.open[key] == x {
		delete(r.open, key)
	}
}

func (r *relay) exchange(id []byte) *exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open[idKey(id)]
}

// end takes the server's response. One that nobody is waiting for goes nowhere.
func (r *relay) end(response message) {
	r.noteName(response)
	switch x := r.exchange(response.ID); {
	case x == nil:
	case x.state.Load() == cancelled:
		r.forget(x)
	case x.response == nil:
		if x.request.Method == "tools/list" {
			r.describeTools(x.from, response.Result)
		}
		r.finish(x, response)
	case x.state.Load() == sent:
		select {
		case x.response <- response:
		default: // a second answer
		}
	}
}

// cancel takes a client's notice that it no longer wants an answer.
func (r *relay) cancel(ctx context.Context, notice message) {
	x := r.exchange(field(notice.Params, "requestId"))
	if x == nil || x.withdraw() || !x.state.CompareAndSwap(sent, cancelled) {
		return
	}
	r.notify(ctx, notice)
	if x.cancelled != nil {
		close(x.cancelled)
	}
}

// ask sends the server a request that has been held, and waits for its response.
func (r *relay) ask(ctx context.Context, x *exchange) (message, error) {
	if ctx.Err() != nil || !x.state.CompareAndSwap(held, sent) {
		return message{}, errors.New("the caller had left, so the tool was not run")
	}
	// From here on the result must be recorded, whether or not the caller stays for it.
	if err := r.upstream.send(context.WithoutCancel(ctx), x.request); err != nil {
		return message{}, err
	}
	var err error
	select {
	case response := <-x.response:
		return response, nil
	case <-x.cancelled:
		err = errCancelled
	case <-r.ended:
		err = fmt.Errorf("the MCP server did not answer, so the tool may or may not have run: %w", r.cause)
	}
	if len(x.response) > 0 {
		return <-x.response, nil
	}
	return message{}, err
}

// response is ask, with a failure as a response of its own.
func (r *relay) response(ctx context.Context, x *exchange) message {
	response, err := r.ask(ctx, x)
	if err != nil {
		return failure(x.request.ID, codeInternal, err.Error())
	}
	return response
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// What the proxy asks the server on its own account.

const (
	// ownTimeout allows for a server that is downloaded when it first starts.
	ownTimeout   = 2 * time.Minute
	maxToolPages = 1000
	nameless     = "mcp"

	clientInfo = `{"name":"countersign","version":"1"}`
	hello      = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":` + clientInfo + `}`
	// From 2026-07-28 on, each request says this.
	helloInMeta = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":` + clientInfo + `}}`
)

// ownConnection has the proxy as the server's client.
type ownConnection struct {
	*relay
	from      caller
	responses chan message
	asked     int
}

func (p *Proxy) connectOwn(from caller, oneRequest bool) (c *ownConnection, err error) {
	c = &ownConnection{from: from, responses: make(chan message, 1)}
	c.relay, err = p.connect(from, oneRequest, func(m message) {
		if m.isResponse() {
			c.responses <- m
		} else if m.isRequest() {
			c.inBackground(func(caller) {
				c.notify(context.Background(), failure(m.ID, codeNoMethod, "the proxy answers no requests"))
			})
		}
	})
	return c, err
}

func (c *ownConnection) ask(ctx context.Context, method string, params jsontext.Value) message {
	ctx, stop := context.WithTimeout(ctx, ownTimeout)
	defer stop()
	c.asked++
	c.fromClient(ctx, c.from, message{Version: "2.0", ID: jsontext.Value(strconv.Itoa(c.asked)), Method: method, Params: params})
	select {
	case response := <-c.responses:
		return response
	case <-c.ended:
		return failure(nil, codeInternal, c.cause.Error())
	case <-ctx.Done():
		c.serverGone(ctx.Err()) // a late answer must not pass for that to the next request
		return failure(nil, codeInternal, "the MCP server did not answer "+method)
	}
}

func (p *Proxy) noteName(response message) {
	if p.selfName.Load() != nil {
		return
	}
	inMeta := textField(response.Result, "_meta", "io.modelcontextprotocol/serverInfo", "name")
	if name := cmp.Or(textField(response.Result, "serverInfo", "name"), inMeta); name != "" {
		p.selfName.CompareAndSwap(nil, &name)
	}
}

func (p *Proxy) serverName() string {
	return cmp.Or(p.Server, *cmp.Or(p.selfName.Load(), new(nameless)))
}

// learnName makes sure that policy judges a request under the server's own name, although no client has asked
// for that since the proxy started. If the server cannot be asked, it returns the request's answer.
func (p *Proxy) learnName(ctx context.Context, x *exchange) (refused *message) {
	greeted := !p.listening && protocolOf(x.request) == "" // the program that started us had to initialize
	if greeted || p.Server != "" || p.selfName.Load() != nil {
		return nil
	}
	p.learning.Lock()
	defer p.learning.Unlock()
	ask := func(oneRequest bool, method, params string) message {
		if p.selfName.Load() != nil { // another request has found it meanwhile
			return message{}
		}
		c, err := p.connectOwn(x.from, oneRequest)
		if err != nil {
			return failure(nil, codeInternal, err.Error())
		}
		defer c.close()
		return c.ask(ctx, method, jsontext.Value(params))
	}
	answer := ask(true, "server/discover", helloInMeta)
	if answer.Error != nil {
		if older := ask(false, "initialize", hello); older.Error == nil || answer.ours {
			answer = older
		}
	}
	if answer.Error == nil {
		p.selfName.CompareAndSwap(nil, new(nameless))
	}
	if answer.ID = x.request.ID; answer.ours {
		return &answer
	}
	return nil
}

// listTools returns the definitions of all the server's tools.
func (p *Proxy) listTools(ctx context.Context) (tools []jsontext.Value, _ error) {
	c, err := p.connectOwn(p.onlyCaller(), false)
	if err != nil {
		return nil, err
	}
	defer c.close()
	ask := func(method string, params jsontext.Value) (jsontext.Value, error) {
		response := c.ask(ctx, method, params)
		if response.Error != nil {
			return nil, fmt.Errorf("%s failed: %s", method, textField(response.Error, "message"))
		}
		return response.Result, nil
	}
	if _, err := ask("initialize", jsontext.Value(hello)); err != nil {
		return nil, err
	}
	c.notify(ctx, message{Version: "2.0", Method: "notifications/initialized"})
	params := jsontext.Value("{}")
	for range maxToolPages {
		listing, err := ask("tools/list", params)
		if tools = append(tools, toolsIn(listing)...); err != nil || textField(listing, "nextCursor") == "" {
			return tools, err
		}
		params = withField(params, field(listing, "nextCursor"), "cursor")
	}
	return nil, errors.New("the MCP server's list of tools does not end")
}

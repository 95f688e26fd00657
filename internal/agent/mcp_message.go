package agent

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxMessageBytes = 64 << 20

const methodCancelled = "notifications/cancelled"

// JSON-RPC error codes.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
)

// message is a JSON-RPC request, notification or response. Its parts keep their exact bytes.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   jsontext.Value `json:"error,omitzero"`

	authorization string     // of a client that signs in to the server itself
	challenge     *challenge // of a server that wants it to
	ours          bool       // it is a failure that the proxy reports, and no answer of the server's
}

// challenge is an HTTP answer that asks for a sign-in, or for a wider one.
type challenge struct {
	status int
	header []string // WWW-Authenticate
}

// parseFromClient is strict: what the proxy and the server could read in two ways must not pass.
func parseFromClient(raw []byte) (message, error) {
	var m message
	if jsontext.Value(raw).Kind() == '[' {
		return m, errors.New("batches are not supported; send one message at a time")
	}
	if err := json.Unmarshal(raw, &m, json.RejectUnknownMembers(true)); err != nil {
		return m, fmt.Errorf("not a JSON-RPC message: %w", err)
	}
	return m, nil
}

func parseFromServer(raw []byte) (message, error) {
	var m message
	err := json.Unmarshal(raw, &m, lenient)
	if err == nil && m.Version == "" {
		err = errors.New("it has no jsonrpc member")
	}
	return m, err
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))

// encode drops all white space, so no reader can split the line into two messages.
func encode(v any) jsontext.Value {
	raw, err := json.Marshal(v, lenient)
	if err != nil {
		panic(fmt.Errorf("encode JSON that was already parsed: %w", err))
	}
	return raw
}

func (m message) isRequest() bool  { return m.Method != "" && m.ID != nil }
func (m message) isResponse() bool { return m.Method == "" }
func (m message) callsTool() bool {
	return strings.EqualFold(strings.TrimSpace(m.Method), "tools/call")
}

// field returns the member of raw at a path of names, or nil.
func field(raw jsontext.Value, path ...string) jsontext.Value {
	for _, name := range path {
		var members map[string]jsontext.Value
		if json.Unmarshal(raw, &members, lenient) != nil {
			return nil
		}
		raw = members[name]
	}
	return raw
}

// withField returns raw with the member at a path set to value, or for nil removed.
func withField(raw, value jsontext.Value, path ...string) jsontext.Value {
	var members map[string]jsontext.Value
	if json.Unmarshal(raw, &members, lenient) != nil || members == nil {
		return raw
	}
	if len(path) > 1 {
		value = withField(members[path[0]], value, path[1:]...)
	}
	if members[path[0]] = value; value == nil {
		delete(members, path[0])
	}
	return encode(members)
}

// textField is field for a string, and "" for anything else.
func textField(raw jsontext.Value, path ...string) string {
	var text string
	if json.Unmarshal(field(raw, path...), &text, lenient) != nil {
		return ""
	}
	return text
}

// idKey is the same for every spelling of an id.
func idKey(id jsontext.Value) string {
	key := id.Clone()
	if key.Canonicalize() != nil {
		return string(id)
	}
	return string(key)
}

func failure(id jsontext.Value, code int, text string) message {
	if id == nil {
		id = jsontext.Value("null")
	}
	return message{Version: "2.0", ID: id, Error: errorOf(code, "Countersign: "+text), ours: true}
}

func errorOf(code int, text string) jsontext.Value {
	return encode(map[string]any{"code": code, "message": text})
}

// readLines calls each for every line of r that is not blank.
func readLines(r io.Reader, each func([]byte)) error {
	lines := lineScanner(r)
	for lines.Scan() {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			each(line)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	return lines.Err()
}

var errTooLong = fmt.Errorf("a message is larger than the limit of %d MiB", maxMessageBytes>>20)

func lineScanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxMessageBytes)
	return lines
}

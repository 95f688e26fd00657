package sink

import (
	"context"
	"slices"
	"strconv"
	"time"
)

const (
	datadogLogBytes = 900_000 // it cuts a log at 1 MB without saying so
	// Datadog silently drops logs dated over 18 hours ago. An older entry goes
	// undated, so it is indexed on arrival; its leaf still has the time.
	datadogDatedFor = 12 * time.Hour
)

// datadog is the logs intake, version 2.
type datadog struct {
	endpoint
	header map[string]string
}

func newDatadog(c Config) (*Stream, error) {
	e, err := newEndpoint(c, "/api/v2/logs")
	if err != nil {
		return nil, err
	}
	if err := c.token("API key"); err != nil {
		return nil, err
	}
	return &Stream{service: datadog{e, map[string]string{"DD-API-KEY": c.Secret}}, maxItems: 1000, maxBytes: 4_500_000}, nil
}

// frame nests the item under one key, where "status" is not read as a severity.
func (datadog) frame(b []byte, it *Item) []byte {
	b = append(b, `{"ddsource":"countersign","service":"countersign"`...)
	b = appendField(b, "message", it.label())
	if time.Since(it.At) < datadogDatedFor {
		b = strconv.AppendInt(append(b, `,"timestamp":`...), it.At.UnixMilli(), 10)
	}
	return append(it.appendJSON(append(b, `,"countersign":`...), datadogLogBytes), "},"...)
}

func (d datadog) send(ctx context.Context, batch []byte) error {
	return d.endpoint.send(ctx, d.header, jsonArray(batch), func(a answer) bool {
		return a.accepted() || string(a.body) == "{}" // as the intake's first version answers
	})
}

// jsonArray wraps values that each end in a comma.
func jsonArray(values []byte) []byte {
	return slices.Concat([]byte("["), values[:len(values)-1], []byte("]"))
}

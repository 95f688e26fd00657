package importer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/fault"
)

// Small chunks keep each turn on the ledger short, and pass the default limits of proxies.
const (
	chunkLines = 500
	chunkBytes = 900 << 10
)

type line struct {
	batch.Place
	json       []byte
	occurrence uint64
}

// chunk is the lines of one request.
type chunk struct {
	path  string
	lines []line
	bytes int
}

// packer fills one chunk for each route, and posts those that are full.
type packer struct {
	post func(*chunk) error
	open []*chunk
}

func (k *packer) add(path string, l line) error {
	i := slices.IndexFunc(k.open, func(p *chunk) bool { return p.path == path })
	if i < 0 {
		i, k.open = len(k.open), append(k.open, &chunk{path: path})
	}
	if p := k.open[i]; len(p.lines) == chunkLines || (len(p.lines) > 0 && p.bytes+len(l.json) > chunkBytes) {
		if err := k.post(p); err != nil {
			return err
		}
		k.open[i] = &chunk{path: path}
	}
	k.open[i].lines = append(k.open[i].lines, l)
	k.open[i].bytes += len(l.json) + 1
	return nil
}

func (k *packer) flush() error {
	for _, p := range k.open {
		if err := k.post(p); err != nil {
			return err
		}
	}
	return nil
}

// send posts a chunk. The server takes all of it or nothing, so the lines
// that it refuses are reported and the rest is posted again.
func (im *Import) send(ctx context.Context, p *chunk) error {
	for len(p.lines) > 0 {
		var answer Totals
		err := im.Client.DoJSON(ctx, p.message(im.Series), &answer)
		if err == nil {
			im.totals.Accepted += answer.Accepted
			im.totals.Duplicates += answer.Duplicates
			im.totals.Quarantined += answer.Quarantined
			return nil
		}
		if problem, ok := errors.AsType[*client.Problem](err); !ok || !im.dropRefused(p, problem) {
			return fmt.Errorf("send lines %d to %d: %w", p.lines[0].Line, p.lines[len(p.lines)-1].Line, err)
		}
	}
	return nil
}

// dropRefused reports whether the problem named any line of the chunk.
func (im *Import) dropRefused(p *chunk, problem *client.Problem) bool {
	causes := map[int]client.Problem{problem.Line: *problem}
	for _, cause := range problem.Errors {
		causes[cause.Line] = cause
	}
	var kept []line
	for i, l := range p.lines {
		if cause, refused := causes[i+1]; refused {
			im.refuse(l.Place, &fault.Error{Code: cause.Code, Message: cause.Detail, Pointer: cause.Pointer})
		} else {
			kept = append(kept, l)
		}
	}
	dropped := len(kept) < len(p.lines)
	p.lines = kept
	return dropped
}

func (p *chunk) message(series string) client.Message {
	body := make([]byte, 0, p.bytes)
	occurrences := make([]string, len(p.lines))
	for i, l := range p.lines {
		body = append(append(body, l.json...), '\n')
		occurrences[i] = strconv.FormatUint(l.occurrence, 10)
	}
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	if p.path == recordsPath {
		header.Set(client.HeaderOccurrences, strings.Join(occurrences, ","))
		header.Set(client.HeaderSeries, series)
	}
	return client.Message{Method: http.MethodPost, Path: p.path, Header: header, Body: body, IdempotencyKey: rand.Text()}
}

package api

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/intake"
	"github.com/countersign-desk/countersign/store/readings"
)

const (
	usualRecords = 100
	mostRecords  = 10_000
)

// AddRecords takes a batch of another system's audit records.
func (a *API) AddRecords(c echo.Context) error {
	header := c.Request().Header
	batch := intake.RecordBatch{Body: bodyOf(c), Series: header.Get(client.HeaderSeries)}
	var err error
	if batch.IdempotencyKey, err = idempotencyKey(c); err != nil {
		return err
	}
	if batch.Occurrences, err = parseOccurrences(header.Get(client.HeaderOccurrences)); err != nil {
		return err
	}
	result, err := a.Store.Intake.AddRecords(c.Request().Context(), key(c), batch)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, result)
}

func parseOccurrences(header string) (occurrences []uint64, err error) {
	if header == "" {
		return nil, nil
	}
	for text := range strings.SplitSeq(header, ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return nil, fault.Invalid("invalid_header", "%s must be whole numbers with commas between.", client.HeaderOccurrences)
		}
		occurrences = append(occurrences, n)
	}
	return occurrences, nil
}

// Records answers one page of a search, oldest first.
func (a *API) Records(c echo.Context) error {
	query := c.QueryParams()
	filter, err := search.Parse(query, "limit", "after")
	if err != nil {
		return err
	}
	limit, err := search.Number(query, "limit", usualRecords, 1, mostRecords)
	if err != nil {
		return err
	}
	after, err := search.Number(query, "after", -1, -1, math.MaxInt64-1)
	if err != nil {
		return err
	}
	found, err := a.Store.Index.Search(c.Request().Context(), filter, index.Scan{From: after + 1, Limit: int(limit)})
	if err != nil {
		return err
	}
	ctx := c.Request().Context()
	fates, err := a.Store.Approvals.FatesOf(ctx, found.Entries...)
	if err = cmp.Or(err, a.Store.Readings.NoteEntries(ctx, reader(c), readings.Search(filter), found.Entries...)); err != nil {
		return err
	}
	page := client.Records{Records: make([]client.Record, len(found.Entries)), Next: found.Rest.From - 1, More: !found.Done}
	for i, entry := range found.Entries {
		record := ledger.RecordOf(entry.Body)
		page.Records[i] = client.Record{
			Index:       entry.Index,
			Kind:        canon.Text(canon.Member(entry.Leaf, "kind")),
			RecordedAt:  canon.Text(canon.Member(entry.Leaf, "recorded_at")),
			Source:      []byte(canon.Member(entry.Body, "source")),
			ContentHash: canon.Digest(record),
			Record:      []byte(record),
		}
		if fate, known := fates[entry.Index]; known {
			encoded, _ := canon.Marshal(fate) // it has only plain values
			page.Records[i].Fate = []byte(encoded)
		}
	}
	return writeJSON(c, http.StatusOK, page)
}

package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
)

// MaxListed is how many bad lines one refusal lists.
const MaxListed = 100

// Place is where an item stands in its input.
type Place struct {
	Line    int // where it starts, from 1
	Element int // its position in an array, from 1; 0 outside one
}

func (p Place) String() string {
	if p.Element > 0 {
		return fmt.Sprintf("line %d, element %d", p.Line, p.Element)
	}
	return fmt.Sprintf("line %d", p.Line)
}

// Item is one value of a batch. Its JSON has not been checked.
type Item struct {
	Place
	JSON []byte
	flaw error // what the scanner found wrong here; then there is no JSON
}

var errTooLarge = fault.TooLarge("The limit for one record is %d MiB.", audit.MaxRecordBytes>>20)

// Parse returns what parse makes of an item, unless it is too large or stands for a fault in an array's syntax.
func Parse[T any](item Item, parse func(Item) (T, error)) (value T, err error) {
	if item.flaw != nil {
		return value, item.flaw
	}
	return parse(item)
}

// Blame returns a coded error that says why and where the item was refused.
func (p Place) Blame(err error) *fault.Error {
	cause := fault.From(err)
	if cause == nil {
		cause = fault.Invalid("invalid_record", "%v", err)
	}
	cause = cause.OnLine(p.Line)
	if p.Element > 0 {
		cause.Pointer = "/" + strconv.Itoa(p.Element-1) + cause.Pointer
	}
	return cause
}

// Decode reads a request's whole batch, within the limits on one, and returns
// what parse makes of each item. An item's JSON is good only during that call.
// A batch is all or nothing: if parse refuses any item, the error lists them.
func Decode[T any](body []byte, parse func(Item) (T, error)) ([]T, error) {
	scanner, err := scanBody(body)
	if err != nil {
		return nil, err
	}
	const usualItemBytes = 256
	values := make([]T, 0, min(len(body)/usualItemBytes, bytes.Count(body, []byte("\n")), audit.MaxBatchRecords))
	var bad []*fault.Error
	for len(bad) < MaxListed {
		item, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && len(values)+len(bad) == audit.MaxBatchRecords {
			err = fault.TooLarge("The limit for a batch is 50,000 records.")
		}
		if err != nil {
			bad = append(bad, fault.From(err))
			break
		}
		if value, err := Parse(item, parse); err != nil {
			bad = append(bad, item.Blame(err))
		} else {
			values = append(values, value)
		}
	}
	switch {
	case len(bad) > 0:
		return nil, Refusal(bad)
	case len(values) == 0 && !scanner.sawArray:
		return nil, fault.Invalid("empty_body", "The body is empty. Send a JSON object, an array or JSON Lines.")
	}
	return values, nil
}

// Refusal refuses a batch for its bad lines. It has the code and the place of
// the first, and lists them all as causes.
func Refusal(bad []*fault.Error) *fault.Error {
	refusal := bad[0].Saying("%s Nothing in the batch was stored.", bad[0].Message)
	refusal.Causes = bad[:min(len(bad), MaxListed)]
	return refusal
}

package web

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"runtime"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/fault"
)

const (
	smallBody  = 64 << 10
	mediumBody = 1 << 20
	// A batch is worked on a record at a time, so it takes about as much memory as a single document of a quarter its size.
	batchDiscount = audit.MaxBatchBytes / audit.MaxRecordBytes
)

var errNoRoom = fault.Unavailable("overloaded", "Too many bodies are being worked on. Try again shortly.")

// admission bounds the memory that bodies take, which is many times their size, and shares the server
// among its callers. A body waits for room twice: to arrive, and then to be worked on. A slow
// sender therefore holds up no body that has arrived.
type admission struct {
	patience          time.Duration
	processors        int64
	company           company
	arriving, working lanes
}

func newAdmission() *admission {
	a := &admission{patience: 10 * time.Second, processors: int64(runtime.GOMAXPROCS(0))}
	a.arriving = lanes{
		newLane(mediumBody, 16<<20, leavesHalf),
		newLane(math.MaxInt64, 2*audit.MaxBatchBytes, leavesHalf),
	}
	a.working = lanes{
		newLane(smallBody, 512<<10, a.withinWork),
		newLane(mediumBody, mediumBody, a.withinWork),
		newLane(math.MaxInt64, audit.MaxRecordBytes, a.withinWork),
	}
	return a
}

// withBody reads r's body, which is capped at limit, and gives it to work once there is room.
func (a *admission) withBody(r *http.Request, caller string, limit int64, work func(body []byte) error) (err error) {
	var body []byte
	size := r.ContentLength
	if size < 0 {
		// Most bodies of unknown length are small, and need not wait for room for the largest.
		if body, err = io.ReadAll(io.LimitReader(r.Body, smallBody+1)); err != nil {
			return bodyError(err)
		}
		if size = int64(len(body)); size > smallBody {
			size = limit
		}
	}
	if size > smallBody {
		arriving, _, err := a.arriving.enter(r.Context(), caller, size, a.patience)
		if err != nil {
			return err
		}
		defer arriving.leave()
	}
	if body, err = readRest(r, body); err != nil {
		return bodyError(err)
	}
	if size = int64(len(body)); limit > audit.MaxRecordBytes {
		size = batch.Size(body) / batchDiscount
	}
	working, crowded, err := a.working.enter(r.Context(), caller, size, a.patience)
	if err != nil {
		return err
	}
	defer working.leave()
	if cost := &working.share.cost; crowded && cost.sampleDue() {
		defer cost.sample()()
	}
	return work(body)
}

func readRest(r *http.Request, start []byte) ([]byte, error) {
	if r.ContentLength < 0 {
		return io.ReadAll(io.MultiReader(bytes.NewReader(start), r.Body))
	}
	body := make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, body)
	return body, err
}

func bodyError(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	return fault.Invalid("incomplete_body", "The body did not arrive whole.")
}

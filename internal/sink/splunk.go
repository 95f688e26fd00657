package sink

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/sleep"
)

const (
	splunkBatchBytes = 900_000 // Splunk Cloud takes 1 MB
	splunkAckTimeout = 5 * time.Minute
)

// splunkBadData holds the codes that blame an event. Any other 400 blames the set-up.
var splunkBadData = map[int]string{
	5: "no data", 6: "invalid data format", 12: "event field is required",
	13: "event field cannot be blank", 15: "error in handling indexed fields",
}

// splunkTaken holds the codes of success. The health check, for one, answers 200 with another.
var splunkTaken = []int{0, 24, 25}

// splunk is Splunk's HTTP Event Collector.
type splunk struct {
	events, acks endpoint
	header       map[string]string
	patience     time.Duration // how long one attempt waits for an acknowledgement
	unconfirmed  splunkReceipt
}

// splunkReceipt is a batch that Splunk has taken, and has yet to say that it has indexed.
type splunkReceipt struct {
	batch []byte
	ackID int64
	at    time.Time
}

func newSplunk(c Config) (*Stream, error) {
	events, err := newEndpoint(c, "/services/collector/event")
	if err != nil {
		return nil, err
	}
	if err := c.token("HEC token"); err != nil {
		return nil, err
	}
	ackURL := *events.url
	prefix, _, _ := strings.Cut(ackURL.Path, "/services/collector")
	ackURL.Path = prefix + "/services/collector/ack"

	id := make([]byte, 16)
	rand.Read(id)
	return &Stream{maxItems: 2000, maxBytes: splunkBatchBytes, service: &splunk{
		patience: answerTimeout,
		events:   events,
		acks:     endpoint{&ackURL, events.client},
		header: map[string]string{
			"Authorization":            "Splunk " + c.Secret,
			"X-Splunk-Request-Channel": fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		},
	}}, nil
}

func (*splunk) frame(b []byte, it *Item) []byte {
	b = strconv.AppendFloat(append(b, `{"time":`...), float64(it.At.UnixMilli())/1000, 'f', 3, 64)
	b = append(b, `,"source":"countersign","sourcetype":"countersign:ledger","event":`...)
	return append(it.appendJSON(b, splunkBatchBytes-200), "}\n"...)
}

func (s *splunk) send(ctx context.Context, batch []byte) error {
	if bytes.Equal(batch, s.unconfirmed.batch) && time.Since(s.unconfirmed.at) < splunkAckTimeout {
		return s.awaitAck(ctx) // sending it again would index it twice
	}
	a, err := s.events.post(ctx, s.header, batch)
	if err != nil {
		return err
	}
	var reply struct {
		Code    *int   `json:"code"`
		Invalid *int   `json:"invalid-event-number"`
		AckID   *int64 `json:"ackId"`
	}
	_ = json.Unmarshal(a.body, &reply) // a proxy may answer in HTML; then the status decides
	switch {
	case a.ok() && reply.AckID != nil:
		s.unconfirmed = splunkReceipt{batch, *reply.AckID, time.Now()}
		return s.awaitAck(ctx)
	case a.ok() && reply.Code != nil && slices.Contains(splunkTaken, *reply.Code):
		return nil
	case a.ok():
		return a.unexpected()
	case reply.Code == nil:
		return a.failure()
	}
	f := a.failure()
	f.Reason += fmt.Sprintf(" Splunk's code is %d.", *reply.Code)
	if a.status == http.StatusBadRequest {
		if meaning, ok := splunkBadData[*reply.Code]; ok {
			f.Reason += " It means: " + meaning + "."
			f.culprit = reply.Invalid
		} else {
			f.Verdict = Pause
		}
	}
	return f
}

// awaitAck waits until the batch is indexed, for tokens with acknowledgement on.
// It gives up as early as for any other answer, so that the wait shows as a failure.
func (s *splunk) awaitAck(ctx context.Context) error {
	id, deadline := s.unconfirmed.ackID, time.Now().Add(s.patience)
	for wait := 50 * time.Millisecond; time.Now().Before(deadline); wait = min(2*wait, 5*time.Second) {
		if !sleep.For(ctx, wait) {
			return ctx.Err()
		}
		a, err := s.acks.post(ctx, s.header, fmt.Appendf(nil, `{"acks":[%d]}`, id))
		if err != nil {
			return err
		}
		var reply struct {
			Acks map[int64]bool `json:"acks"`
		}
		if !a.ok() || json.Unmarshal(a.body, &reply) != nil {
			return fail(Retry, "Splunk answered %d when asked whether it had indexed a batch.", a.status)
		}
		if reply.Acks[id] {
			s.unconfirmed = splunkReceipt{}
			return nil
		}
	}
	return fail(Retry, "Splunk took a batch, but has not confirmed that it is indexed.")
}

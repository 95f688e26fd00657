package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/ledger"
)

const (
	// Timeout is how long a witness has for one answer.
	Timeout = 5 * time.Second

	maxAnswer = 64 << 10
	// One try learns the witness's size. Another may lose to a request that had timed out and yet arrived.
	maxTries = 3
)

// Why a witness that answers does not cosign.
var (
	ErrRefused      = errors.New("the witness refuses")
	ErrContradicted = errors.New("the witness has cosigned another history of this ledger")
)

var client = &http.Client{
	Timeout:       Timeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Witness is where to ask for cosignatures, and the key that they must have.
type Witness struct {
	Key
	endpoint string
}

// ParseAll reads witnesses, each given as "URL KEY".
func ParseAll(texts ...string) (all []Witness, err error) {
	for _, text := range texts {
		w, err := parse(text)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all, func(other Witness) bool { return other.text == w.text }) {
			return nil, fmt.Errorf("the key of %.80q is given twice", w.Name())
		}
		all = append(all, w)
	}
	return all, nil
}

func parse(text string) (w Witness, err error) {
	fields := strings.Fields(text)
	if len(fields) != 2 {
		return w, errors.New("give the witness's URL and its key with a space between, in quotes: 'URL KEY'")
	}
	prefix, err := url.Parse(fields[0])
	if err != nil || prefix.Host == "" || prefix.Scheme != "https" && prefix.Scheme != "http" {
		return w, errors.New("the witness's URL comes first, and starts with https:// or http://")
	}
	prefix.Path = strings.TrimSuffix(prefix.Path, "/add-checkpoint")
	w.endpoint = prefix.JoinPath("add-checkpoint").String()
	w.Key, err = ParseKey(fields[1])
	return w, err
}

// Prover returns the consistency proof between two sizes of the ledger.
type Prover func(ctx context.Context, from, to int64) ([]ledger.Hash, error)

// Cosign returns a signed checkpoint with the witness's cosignature added.
// known is the size that the witness last cosigned; a wrong guess costs one more request.
func (w Witness) Cosign(ctx context.Context, signed []byte, known int64, prove Prover) ([]byte, error) {
	head, err := ledger.ParseCheckpoint(signed)
	if err != nil {
		return nil, err
	}
	known = min(known, head.Size)
	for range maxTries {
		proof, err := prove(ctx, known, head.Size)
		if err != nil {
			return nil, fmt.Errorf("prove that the ledger has only grown: %w", err)
		}
		status, answer, err := w.post(ctx, known, proof, signed)
		switch {
		case err != nil:
			return nil, err
		case status == http.StatusOK:
			return w.attach(signed, answer)
		case status != http.StatusConflict:
			return nil, refusal(status, answer, known)
		}
		size, err := strconv.ParseInt(string(bytes.TrimSpace(answer)), 10, 64)
		switch {
		case err != nil || size < 0:
			return nil, refusal(status, answer, known)
		case size > head.Size:
			return nil, fmt.Errorf("%w: it had %d entries, and this one has %d", ErrContradicted, size, head.Size)
		case size == known: // so it is the root that conflicts
			return nil, diverged(known)
		}
		known = size
	}
	return nil, errors.New("the witness names another size each time it is asked")
}

func (w Witness) post(ctx context.Context, known int64, proof []ledger.Hash, signed []byte) (status int, answer []byte, err error) {
	body := fmt.Appendf(nil, "old %d\n", known)
	for _, hash := range proof {
		body = fmt.Appendln(body, hash)
	}
	body = fmt.Appendf(body, "\n%s", signed)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.endpoint, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, fmt.Errorf("the witness does not answer: %w", errors.Unwrap(err)) // without the URL, which may hold a secret
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.StatusCode, answer, err
}

// attach keeps only the line that verifies: a witness may answer with those of several keys.
func (w Witness) attach(signed, answer []byte) ([]byte, error) {
	for line := range bytes.Lines(answer) {
		cosigned := slices.Concat(signed, line)
		if _, err := w.Open(cosigned); err == nil {
			return cosigned, nil
		}
	}
	return nil, fmt.Errorf("%w: its answer holds no cosignature by the key that was given for it", ErrRefused)
}

func refusal(status int, answer []byte, known int64) error {
	said := fmt.Sprintf("%d %.200q", status, bytes.TrimSpace(answer))
	switch {
	case status == http.StatusUnprocessableEntity:
		return diverged(known)
	case status == http.StatusForbidden || status == http.StatusNotFound:
		return fmt.Errorf("%w (%s): register the ledger's present origin and key with it", ErrRefused, said)
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return fmt.Errorf("the witness cannot answer now (%s)", said)
	}
	return fmt.Errorf("%w (%s)", ErrRefused, said)
}

func diverged(size int64) error {
	return fmt.Errorf("%w: the first %d entries are not those that it saw", ErrContradicted, size)
}

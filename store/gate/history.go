package gate

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/db"
)

const (
	shownCalls    = 30 // of the related ones, and again of the latest
	shownRequests = 30
	hashedValues  = 64 // of one call

	// The smallest call can bring megabytes of its session into its evidence, so only a few such run at once.
	longHistoryBytes = 256 << 10
	longHistories    = 2
)

// sessionSoFar gathers what a reviewer is shown of a session, for an action whose argument values hash to values.
func (s *Store) sessionSoFar(ctx context.Context, a *ask, values []int64) (*approval.SessionSoFar, error) {
	key := a.sessionKey
	sharing, err := s.db.Q.StepsSharingValues(ctx, key, values)
	if err != nil {
		return nil, err
	}
	related := mostRelated(sharing, values)
	rows, err := s.shownSteps(ctx, a, related)
	if err != nil {
		return nil, err
	}
	soFar := &approval.SessionSoFar{}
	for _, row := range rows {
		var call approval.EarlierCall
		if err := json.Unmarshal(row.Call, &call); err != nil {
			return nil, err
		}
		if row.Response != nil {
			if err := json.Unmarshal(row.Response, &call.Response); err != nil {
				return nil, err
			}
		}
		if slices.Contains(related, call.Index) {
			soFar.Related = append(soFar.Related, call)
		} else {
			soFar.Recent = append(soFar.Recent, call)
		}
		soFar.LeftOut = row.Total - int64(len(rows))
	}
	if len(rows) == 0 {
		return soFar, nil // every request has a step
	}
	return soFar, s.addEarlierRequests(ctx, key, soFar)
}

// shownSteps reads the steps to show. If they are long, it waits for a turn, which lasts until endTurn.
func (s *Store) shownSteps(ctx context.Context, a *ask, related []int64) ([]db.ShownStepsRow, error) {
	rows, err := s.db.Q.ShownSteps(ctx, a.sessionKey, related, shownCalls)
	size := 0
	for _, row := range rows {
		size += len(row.Call) + len(row.Response)
	}
	if err != nil || size < longHistoryBytes {
		return rows, err
	}
	if a.hasTurn = s.historyTurns.TryAcquire(1); a.hasTurn {
		return rows, nil
	}
	// They are read again afterwards, so that waiting takes no memory.
	if err := s.historyTurns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	a.hasTurn = true
	return s.db.Q.ShownSteps(ctx, a.sessionKey, related, shownCalls)
}

func (s *Store) endTurn(a *ask) {
	if a.hasTurn {
		s.historyTurns.Release(1)
	}
}

func (s *Store) addEarlierRequests(ctx context.Context, key keyring.Tag, soFar *approval.SessionSoFar) error {
	rows, err := s.db.Q.SessionRequests(ctx, key, shownRequests)
	for _, row := range slices.Backward(rows) {
		r, err := approvals.Decode(row.State)
		if err != nil {
			return err
		}
		soFar.Requests = append(soFar.Requests, r.AsEarlier())
		soFar.RequestsLeftOut = row.Total - int64(len(rows))
	}
	return err
}

// mostRelated picks among the steps that share a value. A rare value, such as
// a booking's id, counts for more than one that many calls have.
func mostRelated(steps []db.StepsSharingValuesRow, values []int64) []int64 {
	uses := map[int64]float64{}
	for _, s := range steps {
		for _, value := range s.ValueHashes {
			uses[value]++
		}
	}
	scores := map[int64]float64{}
	indexes := make([]int64, len(steps))
	for i, s := range steps {
		indexes[i] = s.Idx
		for _, value := range s.ValueHashes {
			if slices.Contains(values, value) {
				scores[s.Idx] += 1 / uses[value]
			}
		}
	}
	slices.SortStableFunc(indexes, func(a, b int64) int { return cmp.Compare(scores[b], scores[a]) })
	return indexes[:min(len(indexes), shownCalls)]
}

// valueHashes hashes the strings and numbers in the arguments of a masked input, outermost first.
func valueHashes(input []byte) []int64 {
	hashes := []int64{}
	queue := [][]byte{canon.Member(input, "arguments")}
	enqueue := func(value []byte) {
		if len(queue) < 4*hashedValues {
			queue = append(queue, value)
		}
	}
	for ; len(queue) > 0 && len(hashes) < hashedValues; queue = queue[1:] {
		value := queue[0]
		if len(value) == 0 {
			continue
		}
		switch value[0] {
		case '{':
			for _, member := range canon.Members(value) {
				enqueue(member)
			}
		case '[':
			for element := range canon.Elements(value) {
				enqueue(element)
			}
		case 't', 'f', 'n':
		default:
			if text := cmp.Or(canon.Text(value), string(value)); text != `""` && !policy.HasMask(text) {
				hash := fnv.New64a()
				_, _ = hash.Write([]byte(text))
				hashes = list.Union(hashes, int64(hash.Sum64())) //nolint:gosec // bits, not a quantity
			}
		}
	}
	return hashes
}

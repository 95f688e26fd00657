package alerts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/alert"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/writer"
)

// alertScan is not in queries/, because sqlc would hold every body in memory at once.
// A record dated in the future counts as of when we recorded it.
const alertScan = `
SELECT idx, least(occurred_at, recorded_at), kind, coalesce(source_type, ''), coalesce(hook_type, ''),
       coalesce(decision, ''), coalesce(decided_by, ''), coalesce(tool, ''), coalesce(channel, ''),
       coalesce(agent_id, ''), coalesce(session_id, ''), coalesce(user_id, ''), coalesce(request_id, ''),
       coalesce(taint_before, ''), coalesce(taint_after, ''), rules,
       CASE WHEN $7 OR kind = 'stall' OR kind = ANY($8) OR decision = ANY($9) THEN body END
FROM entries
WHERE idx >= $1 AND idx < $2 AND ($4 OR kind = ANY($5) OR decision = ANY($6))
  AND kind NOT IN ('alert', 'evidence') AND body IS NOT NULL
  AND ($3::interval = '0' OR occurred_at IS NULL OR occurred_at >= recorded_at - $3::interval)
ORDER BY idx`

type keyedHit struct {
	alert.Hit
	key alert.Key
}

// ruleHits is what one rule made of a range of entries.
type ruleHits struct {
	hits       []keyedHit
	failures   int // entries on which the condition could not be evaluated
	lastFailed int64
}

// scanForHits evaluates each matcher on the entries from from on, before to.
// Unless lateness is 0, it passes over records that were older than that when we recorded them.
func scanForHits(ctx context.Context, conn db.DBTX, matchers []*alert.Matcher, from, to int64, lateness time.Duration) ([]ruleHits, error) {
	wanted, bodies := alert.Select(matchers)
	rows, _ := conn.Query(ctx, alertScan, from, to, lateness,
		wanted.All, wanted.Kinds, wanted.Decisions, bodies.All, bodies.Kinds, bodies.Decisions)
	found := make([]ruleHits, len(matchers))
	var e alert.Entry
	_, err := pgx.ForEachRow(rows, []any{
		&e.Index, &e.At, &e.Kind, &e.Source, &e.Hook, &e.Decision, &e.DecidedBy, &e.Tool, &e.Channel,
		&e.Agent, &e.Session, &e.User, &e.Request, &e.TaintBefore, &e.TaintAfter, &e.Rules, &e.Body,
	}, func() error {
		for i, m := range matchers {
			if matched, err := m.Match(&e); matched {
				found[i].hits = append(found[i].hits, keyedHit{alert.Hit{Index: e.Index, At: e.At}, m.KeyOf(&e)})
			} else if err != nil {
				found[i].failures++
				found[i].lastFailed = e.Index
			}
		}
		e = alert.Entry{}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read entries from %d for alert rules: %w", from, err)
	}
	return found, nil
}

// AlertTrial is what a rule would have made of recent history.
type AlertTrial struct {
	Entries      int64 // how many of the latest were read
	More         bool  // a index.Unbounded trial would read more
	ReadsRecords bool  // and not only the columns
	Matches      int
	Failures     int
	Alerts       []*alert.Finding // in ledger order
}

// TryAlertRule runs a rule over the latest entries, imported history included, and changes nothing.
func (s *Store) TryAlertRule(ctx context.Context, r alert.Rule, limit index.ReadLimit) (AlertTrial, error) {
	const patience, thoroughly = 3 * time.Second, 250_000
	mostEntries := int64(20_000)
	if limit == index.Unbounded {
		mostEntries = thoroughly
	}
	m, err := alert.Compile(r)
	if err != nil {
		return AlertTrial{}, err
	}
	head, err := writer.ReadHead(ctx, s.db.SlowQ)
	if err != nil {
		return AlertTrial{}, err
	}
	// Newest first, so that a slow rule is tried on less history rather than on none.
	trial := AlertTrial{ReadsRecords: m.ReadsRecord}
	var pages [][]keyedHit
	for started := time.Now(); trial.Entries < min(head.Size, mostEntries) && time.Since(started) < patience; {
		to := head.Size - trial.Entries
		from := max(to-10_000, 0)
		found, err := scanForHits(ctx, s.db.Slow, []*alert.Matcher{m}, from, to, 0)
		if err != nil {
			return AlertTrial{}, err
		}
		pages = append(pages, found[0].hits)
		trial.Entries, trial.Failures = head.Size-from, trial.Failures+found[0].failures
	}
	trial.More = limit == index.Bounded && trial.Entries < head.Size
	tracker := alert.NewTracker(r)
	for _, hits := range slices.Backward(pages) {
		for _, hit := range hits {
			tracker.Observe(hit.key, hit.Hit)
		}
		trial.Matches += len(hits)
	}
	trial.Alerts = tracker.Findings
	return trial, nil
}

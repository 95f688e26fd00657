package approvals

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/writer"
)

// Dossier is a request with what its page nearly always needs, in one round trip.
type Dossier struct {
	approval.Request
	Now        time.Time
	LastSignIn int64 // the entry, by which a copy of the people is known to be current
	// Whether there are any to read.
	HasRefusals, HasNeighbours bool

	evidence []byte // the body of its latest
}

var (
	dossiers = dossierTable(`NULL::bytea`)
	// The expression on kind keeps the planner on the request's index.
	dossiersWithEvidence = dossierTable(`(SELECT body FROM entries WHERE request_id = r.id AND kind || '' = 'evidence' ORDER BY idx DESC LIMIT 1)`)
)

func dossierTable(evidence string) *writer.Table[string, Dossier] {
	return &writer.Table[string, Dossier]{
		Sealed: sealed,
		Select: `SELECT id, (SELECT db_now()), ` + evidence + `,
			coalesce((SELECT max(idx) FROM entries WHERE kind = 'sign_in'), 0),
			EXISTS (SELECT FROM entries WHERE request_id = r.id AND kind || '' IN ('refusal', 'unpermitted')),
			EXISTS (SELECT FROM request_topics own, LATERAL (
				SELECT FROM request_topics WHERE topic = own.topic AND request_idx <> r.idx LIMIT 1
			) other WHERE own.request_idx = r.idx) OR NOT EXISTS (SELECT FROM request_topics WHERE request_idx = r.idx),
			` + stored + ` FROM requests r WHERE id = ANY($1)`,
		Scan: func(row pgx.Row, id *string, d *Dossier) error {
			return scanRequest(row, &d.Request, id, &d.Now, &d.evidence, &d.LastSignIn, &d.HasRefusals, &d.HasNeighbours)
		},
	}
}

// Dossier is RequestForPerson for a page. withEvidence makes EvidenceIn cost nothing.
func (s *Store) Dossier(ctx context.Context, by identity.Person, id string, withEvidence bool) (Dossier, error) {
	table := dossiers
	if withEvidence {
		table = dossiersWithEvidence
	}
	d, err := readOne(ctx, s, table, id)
	if err == nil {
		d.Request, err = s.withTimers(ctx, d.Request, d.Now)
	}
	if err == nil {
		d.Request, err = s.shownTo(ctx, by, d.Request)
	}
	return d, err
}

// EvidenceIn is Evidence for the request of d.
func (s *Store) EvidenceIn(ctx context.Context, d Dossier) (Evidence, error) {
	canonical := ledger.RecordOf(d.evidence)
	if canon.Digest(canonical) != d.EvidenceDigest {
		return s.Evidence(ctx, d.Request)
	}
	document, err := approval.ParseEvidence(canonical)
	return Evidence{document, canonical, d.EvidenceDigest}, err
}

package approvals

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/writer"
)

// Why a request, or a part of it, cannot be read.
var (
	ErrNoRequest  = fault.NotFound("request").Saying("There is no such request, or it has been purged under the retention policy.")
	ErrPurged     = fault.New(http.StatusGone, "purged", "This has been purged under the retention policy.")
	errCutOff     = ErrPurged.Saying("This was lost when the ledger was cut.")
	errNoEventYet = fault.Conflict("still_pending", "The request is still pending, so it has no event yet.")
)

// Request returns a request as it stands now, with any timer that is due applied and recorded.
// It checks no rights.
func (s *Store) Request(ctx context.Context, id string) (approval.Request, error) {
	r, _, err := s.requestNow(ctx, id)
	return r, err
}

func (s *Store) requestNow(ctx context.Context, id string) (approval.Request, time.Time, error) {
	row, err := readOne(ctx, s, &withClock, id)
	if err == nil {
		row.Request, err = s.withTimers(ctx, row.Request, row.now)
	}
	return row.Request, row.now, err
}

func readOne[V any](ctx context.Context, s *Store, table *writer.Table[string, V], id string) (row V, err error) {
	found := false
	if audit.CheckID("", id) == nil {
		row, found, err = table.Get(ctx, s.writer, id)
	}
	if !found {
		err = cmp.Or[error](err, ErrNoRequest)
	}
	return row, err
}

func (s *Store) withTimers(ctx context.Context, r approval.Request, now time.Time) (approval.Request, error) {
	if r.Status != approval.Pending || now.Before(r.DueAt()) {
		return r, nil
	}
	return s.change(ctx, r.ID, func(_ requestTx, r approval.Request) (approval.Request, error) { return r, nil })
}

// Requests returns those of ids that exist, as they were last saved.
func (s *Store) Requests(ctx context.Context, ids []string) ([]approval.Request, error) {
	states, err := s.db.Q.GetRequests(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read requests: %w", err)
	}
	return DecodeAll(states)
}

// RequestForKey returns a request that key may read: its own agent's, or with the read scope any.
func (s *Store) RequestForKey(ctx context.Context, key identity.Key, id string) (approval.Request, error) {
	r, _, err := s.requestForKey(ctx, key, id)
	return *r, err
}

func (s *Store) requestForKey(ctx context.Context, key identity.Key, id string) (*approval.Request, time.Time, error) {
	r, now, err := s.requestNow(ctx, id)
	if err == nil && !r.AskedWith(key) && !key.Has(identity.ScopeRead) {
		r, err = approval.Request{}, ErrNoRequest
	}
	return &r, now, err
}

// RequestForPerson returns a request that by may read, and the database's time.
func (s *Store) RequestForPerson(ctx context.Context, by identity.Person, id string) (approval.Request, time.Time, error) {
	r, now, err := s.requestNow(ctx, id)
	if err == nil {
		r, err = s.shownTo(ctx, by, r)
	}
	return r, now, err
}

func (s *Store) shownTo(ctx context.Context, by identity.Person, r approval.Request) (approval.Request, error) {
	if !r.VisibleTo(by) {
		return approval.Request{}, approval.ErrRoleRequired
	}
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return r, err
	}
	return asItStandsFor(by, set, r), nil
}

// asItStandsFor brings up to date what in a pending request depends on the settings, as far as it bears on p.
func asItStandsFor(p identity.Person, set *writer.Settings, r approval.Request) approval.Request {
	if r.IsRemoval() && r.Status == approval.Pending && !r.WouldRemove(p) { // they may have signed in since it was proposed
		left := slices.DeleteFunc(slices.Clone(set.Grants), func(g identity.Grant) bool { return g.String() == r.Control.Target })
		if p.Has(identity.Admin) && !p.Under(left).Has(identity.Admin) {
			r.Control = new(*r.Control)
			r.Control.Removes = append(slices.Clip(r.Control.Removes), p.ID)
		}
	}
	return WithPresentOwner(set, r)
}

// WithPresentOwner counts whoever owns the agent today among the makers of a pending request.
func WithPresentOwner(set *writer.Settings, r approval.Request) approval.Request {
	owner := identity.Handle(set.Agents[r.Action.AgentID].Owner)
	if owner != "" && r.Status == approval.Pending && !slices.Contains(r.Makers, owner) {
		r.Makers = append(slices.Clip(r.Makers), owner)
	}
	return r
}

// Evidence is a request's evidence, with the bytes that its digest is of.
type Evidence struct {
	approval.Evidence
	Canonical jsontext.Value
	Digest    string
}

// Evidence returns the evidence now on file for r.
func (s *Store) Evidence(ctx context.Context, r approval.Request) (Evidence, error) {
	canonical, err := s.recordOf(ctx, r, r.EvidenceIndex)
	if err != nil {
		return Evidence{}, err
	}
	document, err := approval.ParseEvidence(canonical)
	return Evidence{document, canonical, canon.Digest(canonical)}, err
}

// Event returns the signed event of a request that has ended.
func (s *Store) Event(ctx context.Context, r approval.Request) (record EventRecord, err error) {
	if r.Status == approval.Pending {
		return record, errNoEventYet
	}
	canonical, err := s.recordOf(ctx, r, r.EventIndex)
	if err == nil {
		err = json.Unmarshal(canonical, &record)
	}
	return record, err
}

// recordOf returns the record of one of r's entries. If that was cut off the ledger, another may have its index.
func (s *Store) recordOf(ctx context.Context, r approval.Request, index int64) (jsontext.Value, error) {
	record, err := s.writer.RecordAt(ctx, index)
	switch {
	case errors.Is(err, fault.NotFound("entry")):
		return nil, errCutOff
	case err != nil:
		return nil, err
	case record == nil:
		return nil, ErrPurged
	case canon.Text(canon.Member(record, "request_id")) != r.ID:
		return nil, errCutOff
	}
	return record, nil
}

// PageStamp returns a form value that proves when by opened the page of a request.
func (s *Store) PageStamp(by identity.Person, requestID string, now time.Time) string {
	at := binary.BigEndian.AppendUint64(nil, uint64(now.UnixMilli())) //nolint:gosec // after 1970
	tag := s.writer.DigestKey().Tag("page stamp", []byte(by.ID), []byte(requestID), at)
	return base64.RawURLEncoding.EncodeToString(append(at, tag[:]...))
}

// pageOpen returns how long ago stamp was made, or 0 if it is not genuine.
func (s *Store) pageOpen(by identity.Person, requestID, stamp string, now time.Time) time.Duration {
	raw, _ := base64.RawURLEncoding.DecodeString(stamp)
	if len(raw) < 8 {
		return 0
	}
	opened := time.UnixMilli(int64(binary.BigEndian.Uint64(raw))) //nolint:gosec // checked by the next line
	if !hmac.Equal([]byte(stamp), []byte(s.PageStamp(by, requestID, opened))) {
		return 0
	}
	return max(now.Sub(opened), time.Millisecond)
}

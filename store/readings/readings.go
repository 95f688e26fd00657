// Package readings records who looked at the ledger's records.
package readings

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// quietFor is how long after a reading was recorded the same one is not recorded again.
const quietFor = time.Hour

// Store is this part of the store.
type Store struct {
	db     *database.DB
	writer *writer.Writer
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer) *Store { return &Store{db: conns, writer: w} }

// Reader is a person or a key.
type Reader struct {
	identity.Actor
	Name, Email string
}

// ByPerson is p as a reader.
func ByPerson(p identity.Person) Reader { return Reader{p.Actor(), p.Label(), p.Email} }

// ByKey is k as a reader.
func ByKey(k identity.Key) Reader { return Reader{Actor: k.Actor(identity.ActorAgent), Name: k.Agent} }

// Target is what was looked at.
type Target struct{ what, name string }

// Entry is one entry of any kind.
func Entry(index int64) Target { return Target{"record", strconv.FormatInt(index, 10)} }

// Session is the sessions that have an id.
func Session(id string) Target { return Target{"session", strings.TrimSpace(id)} }

// Trace is the traces from where q starts, whichever way they go.
func Trace(q lineage.Question) Target {
	return Target{"trace", fmt.Sprintf("%q %q %q %d", strings.TrimSpace(q.RecordID), strings.TrimSpace(q.LineageID), q.Session, q.Index)}
}

// Search is what a filter selects. One that names a single session reads that session.
func Search(f search.Filter) Target {
	if ids := f.Values[search.SessionID]; len(ids) == 1 {
		return Session(ids[0])
	}
	return Target{"search", f.Query().Encode()}
}

// Requests is the requests that a filter selects.
func Requests(f search.RequestFilter) Target { return Target{"search", f.URL()} }

// record names its target by a keyed digest and by an entry that was shown, never by an id.
// So it joins no trace, no hold or request is kept for it, and no id outlives its records here.
type record struct {
	What   string `json:"what"`
	Target string `json:"target"`
	Entry  int64  `json:"entry"`
	By     struct {
		Name  string `json:"name"`
		Email string `json:"email,omitempty"`
	} `json:"by"`
}

func (s *Store) digest(t Target) string {
	tag := s.writer.DigestKey().Tag("reading", []byte(t.what), []byte(t.name))
	return hex.EncodeToString(tag[:])
}

// Of selects the readings of a target.
func (s *Store) Of(t Target) search.Filter {
	return search.Filter{}.With(search.Kind, string(ledger.KindReading)).With(search.CorrelationID, s.digest(t))
}

var lately = writer.Table[keyring.Tag, int64]{
	Select: `SELECT key, idx FROM readings WHERE key = ANY($1) AND ends_at > (SELECT db_now())`,
	Scan:   writer.ScanPair[keyring.Tag, int64],
}

// NoteEntries is Note for entries that are about to be shown. To look at
// what is purged, or only at who looked, is no reading.
func (s *Store) NoteEntries(ctx context.Context, by Reader, t Target, entries ...ledger.Entry) error {
	for _, e := range entries {
		if e.Body != nil && canon.Text(canon.Member(e.Leaf, "kind")) != string(ledger.KindReading) {
			return s.Note(ctx, by, t, e.Index)
		}
	}
	return nil
}

// NoteTrace is Note for a trace that is about to be shown.
func (s *Store) NoteTrace(ctx context.Context, by Reader, q lineage.Question, t lineage.Trace) error {
	for _, n := range t.Nodes {
		if n.Index > 0 {
			return s.Note(ctx, by, Trace(q), n.Index)
		}
	}
	return nil
}

// NoteRequest is Note for any part of a request, which counts as its evidence.
func (s *Store) NoteRequest(ctx context.Context, by Reader, r approval.Request) error {
	return s.Note(ctx, by, Entry(r.EvidenceIndex), r.EvidenceIndex)
}

// NoteTrial is Note for a draft rule or policy that is tried on the records. What it matches tells what they hold.
func (s *Store) NoteTrial(ctx context.Context, by Reader, draft string) error {
	return s.Note(ctx, by, Target{"trial", draft}, s.writer.Seen().Size-1)
}

// Note records that by is about to be shown t, which has the entry at index. After an error, nothing
// may be shown. A halted ledger is no error: people must be able to read it to find out what happened.
func (s *Store) Note(ctx context.Context, by Reader, t Target, index int64) error {
	r := record{What: t.what, Target: s.digest(t), Entry: index}
	r.By.Name, r.By.Email = by.Name, by.Email
	key := s.writer.DigestKey().Tag("reader", []byte(by.Type), []byte(by.ID), []byte(by.KeyID), []byte(r.Target))
	_, noted, err := lately.Get(ctx, s.writer, key)
	if noted || err != nil {
		return writer.Unavailable(err)
	}
	err = s.writer.Submit(ctx, writer.Op{Reads: []writer.Read{lately.Read(key)}, Apply: func(tx *writer.Tx) error {
		if _, noted := lately.In(tx)[key]; noted {
			return nil
		}
		lately.In(tx)[key] = tx.Record(ledger.KindReading, by.Actor, r)
		return tx.Later.SaveReading(ctx, key, lately.In(tx)[key], tx.Now.Add(quietFor))
	}})
	if errors.Is(err, writer.ErrHalted) {
		s.db.Log.Warn("a reading is not recorded, because the ledger is halted", "reader", by.ID, "what", t.what, "entry", index)
		return nil
	}
	return writer.Unavailable(err)
}

// Forget drops the notes of readings that would be recorded again.
func (s *Store) Forget(ctx context.Context) error { return s.db.Q.ForgetReadings(ctx) }

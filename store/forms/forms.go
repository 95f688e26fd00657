// Package forms is what every form of the pages needs of the database: to act once, and to know what has changed under it.
package forms

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// Life is how long after its page was drawn a form is taken. Its answer is kept for longer.
const Life = 24 * time.Hour

var errUnanswered = fault.Conflict("form_unanswered", "This form has been sent before, and we do not know how that ended. Look whether it worked before you fill it in again.")

// Store is this part of the store.
type Store struct {
	db     *database.DB
	writer *writer.Writer
}

// New builds it from the parts below it.
func New(conns *database.DB, w *writer.Writer) *Store { return &Store{db: conns, writer: w} }

// Sending is one form, as one person filled it in on one drawing of its page.
type Sending struct {
	key keyring.Tag
	box cipher.AEAD // an answer can hold a new API key, so nothing that we keep opens it
}

// Sending identifies a form by all that it holds, which includes its page's nonce.
func (s *Store) Sending(personID, path, form string) Sending {
	digests, parts := s.writer.DigestKey(), [][]byte{[]byte(personID), []byte(path), []byte(form)}
	secret := digests.Sum("form answer", parts...)
	block, _ := aes.NewCipher(secret[:]) // the length is right
	box, _ := cipher.NewGCMWithRandomNonce(block)
	return Sending{digests.Tag("form key", parts...), box}
}

// Begin returns the answer that the same sending got before, and waits for it if that is still
// under way. If it returns nil, the caller acts, and then calls Answer or Abandon.
func (s *Store) Begin(ctx context.Context, form Sending) ([]byte, error) {
	const patience, pause = 30 * time.Second, 50 * time.Millisecond
	for start := time.Now(); time.Since(start) < patience; sleep.For(ctx, pause) {
		begun, err := s.db.Q.BeginForm(ctx, form.key)
		if err != nil || begun > 0 {
			return nil, writer.Unavailable(err)
		}
		answers, err := s.db.Q.FormAnswer(ctx, form.key)
		if err != nil {
			return nil, writer.Unavailable(err)
		}
		if len(answers) == 1 && answers[0] != nil {
			if answer, err := form.box.Open(nil, nil, answers[0], nil); err == nil {
				return answer, nil
			}
			break
		}
	}
	return nil, errUnanswered
}

// Answer keeps what a sending was answered.
func (s *Store) Answer(ctx context.Context, form Sending, answer []byte) error {
	return s.db.Q.AnswerForm(ctx, form.box.Seal(nil, nil, answer, nil), form.key)
}

// Abandon lets a sending that was refused be tried again.
func (s *Store) Abandon(ctx context.Context, form Sending) error {
	return s.db.Q.AbandonForm(ctx, form.key)
}

// Seen returns the ledger's size, from which ChangeSince counts.
func (s *Store) Seen(ctx context.Context) (int64, error) { return s.db.Q.LedgerSize(ctx) }

// NameOf returns what pages call a person, or "".
func (s *Store) NameOf(ctx context.Context, personID string) (string, error) {
	names, err := people.Labels(ctx, s.db.Q, []string{personID})
	return names[personID], err
}

// Change is an admin's change, as the ledger has it.
type Change struct {
	Name   string
	By     string // a person's name, or empty
	At     time.Time
	Record jsontext.Value
}

// ChangeSince returns the latest change that matches, of those since the ledger had the size seen, or nil.
func (s *Store) ChangeSince(ctx context.Context, seen int64, matches func(Change) bool) (*Change, error) {
	rows, err := s.db.Q.ChangesSince(ctx, seen)
	if err != nil {
		return nil, fmt.Errorf("read the latest changes: %w", err)
	}
	for _, row := range rows {
		record := ledger.RecordOf(row.Body)
		if change := (Change{Name: canon.Text(canon.Member(record, "change")), At: row.RecordedAt, Record: record}); matches(change) {
			change.By, err = s.NameOf(ctx, row.SourceID)
			return &change, err
		}
	}
	return nil, nil
}

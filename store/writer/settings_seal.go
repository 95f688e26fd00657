package writer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer/internal/wire"
)

// binding ties the settings to a checkpoint. It is part of the ledger's head.
type binding struct {
	id      int64  // new with each change; a counter could repeat after a restore
	digests []byte // JSON: of each kind of setting that has any rows
	seal    *keyring.Tag
}

func (w *Writer) sealOf(checkpoint []byte, b binding) keyring.Tag {
	return w.digestKey.Tag("head", checkpoint, binary.AppendVarint(nil, b.id), b.digests)
}

func (w *Writer) binds(checkpoint []byte, b binding) bool {
	want := w.sealOf(checkpoint, b)
	return b.seal != nil && hmac.Equal(b.seal[:], want[:])
}

// row is the columns of one setting that are not zero, so that a column added later changes no digest.
type row map[string]string

// tables returns the rows of each kind of setting, by their keyed digests.
func (w *Writer) tables(rows settingRows) map[string]map[keyring.Tag]row {
	tables := map[string]map[keyring.Tag]row{}
	for field, value := range reflect.ValueOf(rows).Fields() {
		name := field.Tag.Get("table")
		if name == "-" {
			continue
		}
		if value.Kind() != reflect.Slice {
			value = reflect.Append(reflect.Zero(reflect.SliceOf(field.Type)), value)
		}
		found := map[keyring.Tag]row{}
		for i := range value.Len() {
			if r := rowOf(value.Index(i)); len(r) > 0 {
				found[w.digestOfRow(r)] = r
			}
		}
		tables[cmp.Or(name, field.Name)] = found
	}
	return tables
}

func rowOf(value reflect.Value) row {
	if value.Kind() != reflect.Struct {
		return row{"": string(sealedBytes(value.Interface()))}
	}
	r := row{}
	for field, column := range value.Fields() {
		if text := string(sealedBytes(column.Interface())); !column.IsZero() && text != "" {
			r[field.Name] = text
		}
	}
	return r
}

func (w *Writer) digestOfRow(r row) keyring.Tag {
	var encoded []byte
	for _, name := range slices.Sorted(maps.Keys(r)) {
		encoded = wire.AppendField(wire.AppendField(encoded, name), r[name])
	}
	return w.digestKey.Tag("setting", encoded)
}

// digestsOf depends neither on the order of the rows nor on the time zone.
func (w *Writer) digestsOf(rows settingRows) []byte {
	digests := map[string][]byte{}
	for name, table := range w.tables(rows) {
		var all []byte
		for _, tag := range slices.SortedFunc(maps.Keys(table), func(a, b keyring.Tag) int { return bytes.Compare(a[:], b[:]) }) {
			all = append(all, tag[:]...)
		}
		if digest := w.digestKey.Tag("settings", all); all != nil {
			digests[name] = digest[:]
		}
	}
	encoded, _ := json.Marshal(digests, json.Deterministic(true)) // of plain names and bytes
	return encoded
}

// differences names the kinds of setting whose digests are not those that were bound.
func differences(bound, found []byte) (altered []ledger.Tampering) {
	var want, have map[string]string
	_, _ = json.Unmarshal(bound, &want), json.Unmarshal(found, &have) // we wrote both
	for _, name := range list.Union(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(have))...) {
		if want[name] != have[name] {
			altered = append(altered, ledger.Tampering{Table: name, Problem: ledger.SettingsAltered})
		}
	}
	return altered
}

// readBound reads the settings, and names those that are not as the head says. q must show one moment.
func (w *Writer) readBound(ctx context.Context, q *db.Queries) (rows settingRows, b binding, altered []ledger.Tampering, err error) {
	head, err := q.GetBinding(ctx)
	if err == nil {
		rows, err = readSettingRows(ctx, q)
	}
	b = binding{head.SettingsID, head.Settings, head.Seal}
	switch {
	case err != nil:
		return rows, b, nil, err
	case !w.binds(head.Checkpoint, b):
		return rows, b, []ledger.Tampering{{Table: "ledger_head", Problem: ledger.Forged}}, nil
	}
	return rows, b, differences(b.digests, w.digestsOf(rows)), nil
}

func (w *Writer) alteredSettings(ctx context.Context) (altered []ledger.Tampering, err error) {
	err = database.ReadSnapshot(ctx, w.db.Quick, func(tx pgx.Tx) (err error) {
		_, _, altered, err = w.readBound(ctx, db.New(tx))
		return err
	})
	return altered, err
}

// rebind gives tx the settings as its Change has left them. If they differ, they get a new id, which makes
// every server read them again before its next write. What someone else has done to them is never bound with that.
func (w *Writer) rebind(ctx context.Context, tx *SQLTx) error {
	rows, err := readSettingRows(ctx, tx.Q)
	if err != nil {
		return err
	}
	digests := w.digestsOf(rows)
	if bytes.Equal(digests, tx.binding.digests) {
		return nil
	}
	if tx.Settings.Keys != nil { // else there is nothing earlier to hold them to
		altered, untouched, err := w.othersChanges(ctx, tx, rows)
		if err != nil {
			return err
		}
		if len(altered) > 0 {
			if untouched {
				_ = w.Refuse(altered[0])
				return nil // this server goes on with the true settings, which it remembers
			}
			// What is refused here may be a stop or a revocation, so no server may go on from memory.
			w.record(func(tx *SQLTx) { tx.binding.id = rand.Int64() })
			return w.refuseSettings(altered)
		}
	}
	tx.binding = binding{id: rand.Int64(), digests: digests}
	tx.Settings, err = w.settingsOf(rows, tx.binding.id)
	return err
}

// othersChanges finds what was done to the settings before tx, or behind its back, as by a trigger.
// untouched says that tx itself has changed none.
func (w *Writer) othersChanges(ctx context.Context, tx *SQLTx, rows settingRows) (altered []ledger.Tampering, untouched bool, err error) {
	committed, err := readSettingRows(ctx, w.db.Q)
	if err != nil {
		return nil, false, err
	}
	found := w.digestsOf(committed)
	if altered = differences(tx.binding.digests, found); altered != nil {
		return altered, bytes.Equal(found, w.digestsOf(rows)), nil
	}
	before := w.tables(tx.Settings.rows)
	for name, table := range w.tables(rows) {
		if !tx.sent.explain(before[name], table) {
			altered = append(altered, ledger.Tampering{Table: name, Problem: ledger.SettingsAltered})
		}
	}
	return altered, false, nil
}

// Vouch lets values that the Change has checked, and need not write, become part of a setting.
func (tx *SQLTx) Vouch(values ...any) { tx.sent.arguments = append(tx.sent.arguments, values...) }

// sentValues is the connection of a Change, which notes the arguments of its statements.
type sentValues struct {
	db.DBTX
	arguments []any
}

func (s *sentValues) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	s.arguments = append(s.arguments, args...)
	return s.DBTX.Exec(ctx, sql, args...)
}

func (s *sentValues) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	s.arguments = append(s.arguments, args...)
	return s.DBTX.Query(ctx, sql, args...)
}

func (s *sentValues) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	s.arguments = append(s.arguments, args...)
	return s.DBTX.QueryRow(ctx, sql, args...)
}

// explain reports whether each new row is made of values that were sent, and otherwise of a row that it replaces.
func (s *sentValues) explain(before, after map[keyring.Tag]row) bool {
	sent := map[string]bool{"true": true} // a flag may be set in the statement's text
	for _, argument := range s.arguments {
		sent[string(sealedBytes(argument))] = true
	}
	replaced := []row{nil}
	for tag, r := range before {
		if after[tag] == nil {
			replaced = append(replaced, r)
		}
	}
	for tag, r := range after {
		madeOf := func(old row) bool {
			for name, value := range r {
				if !sent[value] && old[name] != value {
					return false
				}
			}
			return true
		}
		if before[tag] == nil && !slices.ContainsFunc(replaced, madeOf) {
			return false
		}
	}
	return true
}

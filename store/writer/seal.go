package writer

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/store/writer/internal/wire"
)

// ErrForged refuses to act on a row that no server wrote, or that is older than the ledger says.
var ErrForged = fault.Unavailable("tampered", "The database holds something that no server put there.")

// Sealed describes rows that carry a digest of their columns, under a key that the database does not have.
// A stored seal is of exactly these columns, so changing the list takes a migration.
type Sealed struct {
	Table   string
	Columns []string // the first names the row
	In      string   // the column of the seal; "seal" if empty
	Where   string   // which rows have one; all if empty

	label [][]byte
}

var allSealed []*Sealed

// DeclareSealed has the upgrade seal the table's rows, and the ledger check test them.
func DeclareSealed(s Sealed) *Sealed {
	s.In, s.Where = cmp.Or(s.In, "seal"), cmp.Or(s.Where, "true")
	s.label = [][]byte{[]byte(s.Table), []byte(s.In)}
	allSealed = append(allSealed, &s)
	return &s
}

// SealedTables names the tables that have been declared.
func SealedTables() (names []string) {
	for _, s := range allSealed {
		names = list.Union(names, s.Table)
	}
	return names
}

// List is its columns and their seal, for a SELECT.
func (s *Sealed) List() string { return strings.Join(s.Columns, ", ") + ", " + s.In }

// Seal returns the seal of a row whose columns have these values.
func (w *Writer) Seal(s *Sealed, values ...any) keyring.Tag {
	var room [16][]byte
	parts := append(room[:0], s.label...)
	for _, value := range values {
		parts = append(parts, sealedBytes(value))
	}
	return w.digestKey.Tag("seal", parts...)
}

// Seal is Writer.Seal.
func (tx *Tx) Seal(s *Sealed, values ...any) keyring.Tag { return tx.writer.Seal(s, values...) }

// sealedBytes gives a value the same bytes as we write it and as pgx reads it back. NULL is the same as empty.
func sealedBytes(value any) (out []byte) {
	switch v := value.(type) {
	case nil:
		return nil
	case []byte:
		return v
	case string:
		return []byte(v)
	case keyring.Tag:
		return v[:]
	case time.Time:
		return binary.AppendVarint(nil, v.UnixMicro())
	case int64:
		return binary.AppendVarint(nil, v)
	case bool:
		return strconv.AppendBool(nil, v)
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return binary.AppendVarint(nil, v.Int())
	case v.Kind() == reflect.Pointer && v.IsNil():
		return nil
	case v.Kind() == reflect.Pointer:
		return sealedBytes(v.Elem().Interface())
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			out = wire.AppendField(out, sealedBytes(v.Index(i).Interface()))
		}
		return out
	}
	return fmt.Appendf(nil, "a %T, which no server writes", value)
}

// CheckSeal returns ErrForged, and raises the alert, unless seal is that of the values.
func (w *Writer) CheckSeal(s *Sealed, seal *keyring.Tag, values ...any) error {
	if w.holds(s, seal, values) {
		return nil
	}
	return w.Refuse(s.forgery(values))
}

// CheckSeal is Writer.CheckSeal.
func (tx *Tx) CheckSeal(s *Sealed, seal *keyring.Tag, values ...any) error {
	return tx.writer.CheckSeal(s, seal, values...)
}

// CheckRow is CheckSeal for a row whose last columns are those of List.
func (w *Writer) CheckRow(s *Sealed, row pgx.Rows) (err error) {
	skipped, types := len(row.RawValues())-len(s.Columns)-1, row.Conn().TypeMap()
	all := make([]any, len(s.Columns)+1)
	for i, raw := range row.RawValues()[skipped:] {
		field := &row.FieldDescriptions()[skipped+i]
		switch its, known := types.TypeForOID(field.DataTypeOID); {
		case raw == nil:
		case !known, field.DataTypeOID == pgtype.ByteaOID && field.Format == pgtype.BinaryFormatCode: // which may be long, and needs no copy
			all[i] = raw
		default:
			if all[i], err = its.Codec.DecodeValue(types, field.DataTypeOID, field.Format, raw); err != nil {
				return err
			}
		}
	}
	values, seal := s.cutSeal(all)
	return w.CheckSeal(s, seal, values...)
}

func (w *Writer) holds(s *Sealed, seal *keyring.Tag, values []any) bool {
	want := w.Seal(s, values...)
	return seal != nil && hmac.Equal(seal[:], want[:])
}

// cutSeal splits what a SELECT that ends in List has read.
func (s *Sealed) cutSeal(row []any) (values []any, seal *keyring.Tag) {
	last := len(row) - 1
	if tag, sealed := row[last].(keyring.Tag); sealed {
		seal = &tag
	}
	return row[last-len(s.Columns) : last], seal
}

func (s *Sealed) forgery(values []any) ledger.Tampering {
	name, isText := values[0].(string)
	if !isText {
		name = hex.EncodeToString(sealedBytes(values[0]))
	}
	return ledger.Tampering{Table: s.Table, Row: fmt.Sprintf("%.64s", name), Problem: ledger.Forged}
}

// eachSealed visits the rows of a table some pages at a time, with no transaction open in between.
func (w *Writer) eachSealed(ctx context.Context, s *Sealed, visit func(places []pgtype.TID, rows [][]any) error) error {
	const pagesAtOnce = 64
	query := fmt.Sprintf("SELECT ctid, %s FROM %s WHERE ctid >= $1 AND ctid < $2 AND %s", s.List(), s.Table, s.Where)
	var pages uint32
	err := w.db.Quick.QueryRow(ctx, "SELECT pg_relation_size($1::text::regclass) / current_setting('block_size')::int", s.Table).Scan(&pages)
	for page := uint32(0); page < pages && err == nil; page += pagesAtOnce {
		var places []pgtype.TID
		var rows [][]any
		found, _ := w.db.Quick.Query(ctx, query, pgtype.TID{BlockNumber: page, Valid: true}, pgtype.TID{BlockNumber: page + pagesAtOnce, Valid: true})
		rows, err = pgx.CollectRows(found, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
		for _, row := range rows {
			places = append(places, row[0].(pgtype.TID))
		}
		if err == nil {
			err = visit(places, rows)
		}
	}
	if err != nil {
		return fmt.Errorf("read the seals of %s: %w", s.Table, err)
	}
	return nil
}

// FindForged passes found every row whose seal does not hold, and every kind of setting that is not as the head says.
func (w *Writer) FindForged(ctx context.Context, found func(ledger.Tampering)) error {
	altered, err := w.alteredSettings(ctx)
	for _, t := range altered {
		found(t)
	}
	for _, s := range allSealed {
		err = errors.Join(err, w.eachSealed(ctx, s, func(_ []pgtype.TID, rows [][]any) error {
			for _, row := range rows {
				if values, seal := s.cutSeal(row); !w.holds(s, seal, values) {
					found(s.forgery(values))
				}
			}
			return nil
		}))
	}
	return err
}

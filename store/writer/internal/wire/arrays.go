package wire

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/countersign-desk/countersign/internal/keyring"
)

// registerQuickArrays spares the columns of a commit pgx's reflection, and its allocation for each element.
func registerQuickArrays(types *pgtype.Map) {
	quickArray(types, pgtype.TextArrayOID, pgtype.TextOID, AppendValue[string])
	quickArray(types, pgtype.Int8ArrayOID, pgtype.Int8OID, AppendBigint)
	quickArray(types, pgtype.UUIDArrayOID, pgtype.UUIDOID, func(out []byte, tag keyring.Tag) []byte { return AppendValue(out, tag[:]) })
	quickArray(types, pgtype.ByteaArrayOID, pgtype.ByteaOID, func(out, value []byte) []byte {
		if value == nil {
			return AppendNull(out)
		}
		return AppendValue(out, value)
	})
	quickArray(types, pgtype.TimestamptzArrayOID, pgtype.TimestamptzOID, AppendTime) // so the zero time is NULL
}

func quickArray[T any](types *pgtype.Map, array uint32, element int, appendOne func([]byte, T) []byte) {
	usual, _ := types.TypeForOID(array)
	types.RegisterType(&pgtype.Type{Name: usual.Name, OID: array, Codec: &arrayCodec[T]{usual.Codec, element, appendOne}})
}

// arrayCodec encodes a []T, and leaves all else to the usual codec.
type arrayCodec[T any] struct {
	pgtype.Codec
	element   int
	appendOne func([]byte, T) []byte
}

func (c *arrayCodec[T]) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ours := value.([]T); ours && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(types, oid, format, value)
}

func (c *arrayCodec[T]) Encode(value any, out []byte) ([]byte, error) {
	values, _ := value.([]T)
	if values == nil {
		return nil, nil
	}
	out = appendArrayHeader(out, c.element, len(values))
	for _, one := range values {
		out = c.appendOne(out, one)
	}
	return out, nil
}

package policy

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/rewrite"
)

// maxObjects bounds the memory of one document: an object of 8 bytes decodes to over 300.
const maxObjects = 400_000

var errTooManyObjects = fault.TooLarge("The limit for one input is 400,000 JSON objects.").At("/input")

type valueDecoder struct {
	*jsontext.Decoder
	objects int
}

// decode reads JSON for CEL. Integers stay exact: one too large for 64 bits
// becomes its digits, which equal no number and fail any arithmetic.
func decode(raw []byte) (any, error) {
	d := rewrite.NewDecoder(raw)
	defer rewrite.Decoders.Put(d)
	return decodeValue(&valueDecoder{Decoder: d})
}

// decodeInput is decode for an object that is canonical, whose texts therefore need no checking. One may be a whole file.
func decodeInput(object []byte) (members map[string]any, err error) {
	d, members := valueDecoder{objects: 1}, map[string]any{}
	for spelled, value := range canon.Members(object) {
		name := canon.Name(spelled)
		if value.Kind() == '"' {
			members[name] = canon.Text(value)
			continue
		}
		d.Decoder = rewrite.NewDecoder(value)
		members[name], err = decodeValue(&d)
		if rewrite.Decoders.Put(d.Decoder); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func decodeValue(d *valueDecoder) (any, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return decodeNumber(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	case '[':
		return decodeArray(d)
	case '{':
		return decodeObject(d)
	}
	return nil, nil
}

func decodeArray(d *valueDecoder) (any, error) {
	items := []any{}
	for d.PeekKind() != ']' {
		item, err := decodeValue(d)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.ReadToken()
	return items, err
}

func decodeObject(d *valueDecoder) (any, error) {
	if d.objects++; d.objects > maxObjects {
		return nil, errTooManyObjects
	}
	members := map[string]any{}
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		if members[name], err = decodeValue(d); err != nil {
			return nil, err
		}
	}
	_, err := d.ReadToken()
	return members, err
}

func decodeNumber(digits string) any {
	if strings.ContainsAny(digits, ".eE") {
		number, _ := strconv.ParseFloat(digits, 64) // out of range gives an infinity, which still compares
		return number
	}
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return n
	}
	return digits
}

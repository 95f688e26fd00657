package canon

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Marshal returns the canonical form of one of our own values.
func Marshal(v any) (jsontext.Value, error) {
	const worthKeeping = 64 << 10
	scratch, _ := scratches.Get().(*[]byte)
	out, err := appendAny((*scratch)[:0], reflect.ValueOf(v))
	if err != nil {
		return nil, fmt.Errorf("marshal %T: %w", v, err)
	}
	if cap(out) > worthKeeping {
		return out, nil
	}
	*scratch = out
	defer scratches.Put(scratch)
	return slices.Clone(out), nil
}

var scratches = sync.Pool{New: func() any { return new([]byte) }}

// encoder appends what appendSlowly would. Most of our values are made under the ledger's lock, and
// sorting a type's fields once takes a third of the time of marshalling and then sorting each value.
type encoder func(out []byte, v reflect.Value) ([]byte, error)

// appendSlowly defines the canonical form of a Go value, and handles every type that has no quicker way.
func appendSlowly(out []byte, v reflect.Value) ([]byte, error) {
	raw, err := json.Marshal(v.Interface(), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	return appendFormatted(out, raw, math.MaxInt) // it may wrap a caller's value that is at the limit
}

var encoders sync.Map // by reflect.Type

func appendAny(out []byte, v reflect.Value) ([]byte, error) {
	if !v.IsValid() {
		return append(out, "null"...), nil
	}
	known, found := encoders.Load(v.Type())
	if !found {
		known, _ = encoders.LoadOrStore(v.Type(), encoderOf(v.Type(), nil))
	}
	encode, _ := known.(encoder)
	return encode(out, v)
}

// encoderOf is given the types that t is part of, which it may contain again.
func encoderOf(t reflect.Type, within []reflect.Type) encoder {
	if slices.Contains(within, t) {
		return appendAny
	}
	within = append(within, t)
	switch methods := reflect.PointerTo(t); {
	case t == reflect.TypeFor[Time]():
		return func(out []byte, v reflect.Value) ([]byte, error) {
			at, _ := reflect.TypeAssert[Time](v)
			return at.appendJSON(out), nil
		}
	case t == reflect.TypeFor[jsontext.Value]():
		return func(out []byte, v reflect.Value) ([]byte, error) {
			if v.Len() == 0 {
				return appendSlowly(out, v)
			}
			return appendFormatted(out, v.Bytes(), math.MaxInt)
		}
	case methods.Implements(reflect.TypeFor[json.Marshaler]()), methods.Implements(reflect.TypeFor[json.MarshalerTo]()):
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && t.Kind() != reflect.Pointer:
		return func(out []byte, v reflect.Value) ([]byte, error) {
			marshaler, _ := reflect.TypeAssert[encoding.TextMarshaler](v)
			text, err := marshaler.MarshalText()
			return appendText(out, string(text)), err
		}
	case methods.Implements(reflect.TypeFor[encoding.TextMarshaler]()), methods.Implements(reflect.TypeFor[encoding.TextAppender]()), t.PkgPath() == "time":
	default:
		return encoderOfKind(t, within)
	}
	return appendSlowly
}

func encoderOfKind(t reflect.Type, within []reflect.Type) encoder {
	switch t.Kind() {
	case reflect.String:
		return func(out []byte, v reflect.Value) ([]byte, error) { return appendText(out, v.String()), nil }
	case reflect.Bool:
		return func(out []byte, v reflect.Value) ([]byte, error) { return strconv.AppendBool(out, v.Bool()), nil }
	case reflect.Int, reflect.Int32, reflect.Int64:
		return func(out []byte, v reflect.Value) ([]byte, error) { return strconv.AppendInt(out, v.Int(), 10), nil }
	case reflect.Interface:
		return func(out []byte, v reflect.Value) ([]byte, error) { return appendAny(out, v.Elem()) }
	case reflect.Pointer:
		target := encoderOf(t.Elem(), within)
		return func(out []byte, v reflect.Value) ([]byte, error) {
			if v.IsNil() {
				return append(out, "null"...), nil
			}
			return target(out, v.Elem())
		}
	case reflect.Slice:
		if t.Elem().Kind() != reflect.Uint8 {
			return listEncoder(encoderOf(t.Elem(), within))
		}
	case reflect.Struct:
		if fields, simple := fieldsOf(t, nil, within); simple {
			return objectEncoder(fields)
		}
	}
	return appendSlowly
}

func listEncoder(item encoder) encoder {
	return func(out []byte, v reflect.Value) (_ []byte, err error) {
		out = append(out, '[')
		for i := 0; i < v.Len() && err == nil; i++ {
			if i > 0 {
				out = append(out, ',')
			}
			out, err = item(out, v.Index(i))
		}
		return append(out, ']'), err
	}
}

type field struct {
	name      string
	index     []int
	encode    encoder
	isZero    func(reflect.Value) bool // set for omitzero
	omitEmpty bool
}

// fieldsOf returns a struct's fields by name, unless it needs more of json's rules than names, embedding and omission.
func fieldsOf(t reflect.Type, at []int, within []reflect.Type) (fields []field, simple bool) {
	for f := range t.Fields() {
		name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		index := slices.Concat(at, f.Index)
		switch {
		case f.Tag.Get("json") == "-", !f.IsExported() && !f.Anonymous:
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			inner, simple := fieldsOf(f.Type, index, within)
			if !simple {
				return nil, false
			}
			fields = append(fields, inner...)
		case f.Anonymous, name == "", strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "":
			return nil, false
		case option == "omitzero":
			fields = append(fields, field{name: name, index: index, encode: encoderOf(f.Type, within), isZero: zeroTest(f.Type)})
		case option == "omitempty", option == "":
			fields = append(fields, field{name: name, index: index, encode: encoderOf(f.Type, within), omitEmpty: option != ""})
		default:
			return nil, false
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return strings.Compare(a.name, b.name) })
	distinct := slices.CompactFunc(slices.Clone(fields), func(a, b field) bool { return a.name == b.name })
	return fields, len(fields) > 0 && len(distinct) == len(fields)
}

func zeroTest(t reflect.Type) func(reflect.Value) bool {
	type zeroer interface{ IsZero() bool }
	if !t.Implements(reflect.TypeFor[zeroer]()) {
		return reflect.Value.IsZero
	}
	return func(v reflect.Value) bool {
		if v.IsZero() {
			return true
		}
		value, _ := reflect.TypeAssert[zeroer](v)
		return value.IsZero()
	}
}

func objectEncoder(fields []field) encoder {
	return func(out []byte, v reflect.Value) (_ []byte, err error) {
		out = append(out, '{')
		opened := len(out)
		for i := range fields {
			f, before := &fields[i], len(out)
			value := v.FieldByIndex(f.index)
			if f.isZero != nil && f.isZero(value) {
				continue
			}
			if before > opened {
				out = append(out, ',')
			}
			out = append(append(append(out, '"'), f.name...), '"', ':')
			start := len(out)
			if out, err = f.encode(out, value); err != nil {
				return nil, err
			}
			if f.omitEmpty && isEmpty(out[start:]) {
				out = out[:before]
			}
		}
		return append(out, '}'), nil
	}
}

func isEmpty(value []byte) bool {
	switch string(value) {
	case "null", `""`, "{}", "[]":
		return true
	}
	return false
}

func appendText(out []byte, text string) []byte {
	for i := range len(text) {
		if !plainInString[text[i]] {
			out, _ = jsontext.AppendQuote(out, text) // it repairs bad UTF-8
			return out
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

package canon

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

type grade int

func (g grade) MarshalText() ([]byte, error) { return []byte(`grade "` + string(rune('A'+g&3))), nil }

type counted struct {
	N    int    `json:"n"`
	Note string `json:"note"`
}

func (c counted) IsZero() bool { return c.N%2 == 0 }

type inner struct {
	Name  string   `json:"name,omitempty"`
	List  []string `json:"list,omitempty"`
	Grade grade    `json:"a_grade,omitzero"`
}

type shadowing struct {
	inner
	Name int `json:"name"`
}

type sample struct {
	Zebra string `json:"zebra"`
	inner
	Skipped  string          `json:"-"`
	Flag     bool            `json:"flag,omitempty"`
	Number   int64           `json:"number,omitzero"`
	Fraction float32         `json:"fraction"`
	Bytes    []byte          `json:"bytes,omitempty"`
	Tag      [4]byte         `json:"tag,omitzero"`
	Inner    inner           `json:"inner,omitempty"` //nolint:modernize // it has an effect in this version of json
	Pointer  *inner          `json:"pointer,omitzero"`
	Nullable *grade          `json:"nullable"`
	Counted  counted         `json:"counted,omitzero"`
	Lists    [][]inner       `json:"lists"`
	Map      map[string]bool `json:"map,omitempty"`
	Shadow   shadowing       `json:"shadow"`
	Untagged struct{ B, A int }
}

type tree struct {
	At       Time           `json:"at,omitzero"`
	Plain    time.Time      `json:"plain"`
	Raw      jsontext.Value `json:"raw,omitempty"`
	Any      any            `json:"any"`
	Children []tree         `json:"children,omitempty"`
}

func TestMarshalAgreesWithLibrary(t *testing.T) {
	fields := reflect.VisibleFields(reflect.TypeFor[sample]())
	fields = fields[:len(fields)-1] // without the untagged one, which sends the whole struct the slow way
	var tagged []reflect.StructField
	for _, f := range fields {
		if f.IsExported() {
			tagged = append(tagged, reflect.StructField{Name: f.Name, Type: f.Type, Tag: f.Tag})
		}
	}
	type embedding struct {
		Zebra string `json:"zebra"`
		inner
	}
	rapid.Check(t, func(t *rapid.T) {
		s, quick := rapid.Make[sample]().Draw(t, "sample"), reflect.New(reflect.StructOf(tagged)).Elem()
		s.inner, s.Zebra = s.Inner, string(s.Bytes) // which may not be UTF-8
		for _, f := range tagged {
			quick.FieldByName(f.Name).Set(reflect.ValueOf(s).FieldByName(f.Name))
		}
		at := time.UnixMicro(rapid.Int64Range(0, 1e16).Draw(t, "at")).In(time.FixedZone("", 3600))
		raw := rapid.SampledFrom([]jsontext.Value{nil, []byte(`{ }`), []byte(`{"b": 1.0, "a": "\u0041"}`), []byte(`[`)}).Draw(t, "raw")
		value := tree{Time{at}, at, raw, quick.Interface(), []tree{{Any: s}, {Any: &embedding{s.Zebra, s.Inner}}, {}}}

		want, refused := appendSlowly(nil, reflect.ValueOf(value))
		if got, err := Marshal(value); !bytes.Equal(got, want) || (err == nil) != (refused == nil) {
			t.Fatalf("got %s, %v\nwant %s, %v", got, err, want, refused)
		}
		if got, want := (Time{at}).String(), at.UTC().Format("2006-01-02T15:04:05.000Z"); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

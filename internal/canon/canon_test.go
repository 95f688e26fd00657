package canon

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/fault"
)

func TestCanonicalForm(t *testing.T) {
	for raw, want := range map[string]string{
		` {"2": 1.0, "10": -0, "a": 1e2}`:      `{"10":0,"2":1,"a":100}`,
		`[9007199254740993, 9007199254740992]`: `[9007199254740993,9007199254740992]`,
		`{"\ufb33": 1, "\ud83d\ude02": 2}`:     "{\"\U0001F602\":2,\"\ufb33\":1}",
		`"\u0000 \u00e9 <\/"`:                  `"\u0000 é </"`,
		`["1e999", 1e308]`:                     `["1e999",1e+308]`,
	} {
		if got, err := Canonicalize([]byte(raw)); string(got) != want || err != nil {
			t.Errorf("%s gave %s, %v; want %s", raw, got, err, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	if _, err := Canonicalize([]byte(nested(MaxDepth))); err != nil {
		t.Errorf("nesting at the limit: %v", err)
	}
	for raw, cause := range map[string]string{
		`{"a": 1, "a": 2}`:        "duplicate",
		`"\ud800"`:                "surrogate",
		"\"\xff\"":                "UTF-8",
		`[-1e400]`:                "too large",
		strings.Repeat("9", 400):  "too large",
		nested(MaxDepth + 1):      "128",
		`{"a": 1} {"b": 2}`:       "after top-level",
		`{"unfinished": "string\`: "EOF",
	} {
		_, err := Canonicalize([]byte(raw))
		if coded := fault.From(err); coded == nil || !strings.Contains(coded.Message, cause) {
			t.Errorf("%.40s gave %v; want a refusal that says %q", raw, err, cause)
		}
	}
}

func TestWithAgreesWithMarshal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		object := rapid.MapOf(rapid.StringOf(rapid.RuneFrom([]rune("ab\"\\\né😂"))), rapid.String()).Draw(t, "object")
		name, value := rapid.StringMatching(`[a-c]{1,2}`).Draw(t, "name"), rapid.String().Draw(t, "value")
		before, _ := Marshal(object)
		encoded, _ := Marshal(value)
		object[name] = value
		want, _ := Marshal(object)
		if got := With(before, name, encoded); !bytes.Equal(got, want) || Text(Member(got, name)) != value {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

// agreeWithLibrary holds Canonicalize to jsontext's own, but for our limits.
func agreeWithLibrary(t rapid.TB, raw []byte) (jsontext.Value, error) {
	want := jsontext.Value(bytes.Clone(raw))
	refused := want.Canonicalize(keepIntegers)
	got, err := Canonicalize(raw)
	pastLimit := err != nil && (fault.From(err).Code == "limit_exceeded" || strings.Contains(err.Error(), "too large"))
	if !pastLimit && ((err == nil) != (refused == nil) || err == nil && !bytes.Equal(got, want)) {
		t.Fatalf("%q gave %s, %v; jsontext gives %s, %v", raw, got, err, want, refused)
	}
	return got, err
}

func TestDecimalsAreSpelledAsTheLibrarySpellsThem(t *testing.T) {
	decimals := rapid.SliceOfN(rapid.StringMatching(`[0-9]{0,10}\.[0-9]{0,10}|[19]{6,9}\.[019]{7,10}`), 50, 50)
	rapid.Check(t, func(t *rapid.T) {
		for _, decimal := range decimals.Draw(t, "decimals") {
			_, _ = agreeWithLibrary(t, []byte(decimal))
		}
	})
}

func TestCanonicalizeAgreesWithLibrary(t *testing.T) {
	names := rapid.SampledFrom([]string{`""`, `"a"`, `"\u0061"`, `"a!"`, `"a b"`, `"a\""`, `"a#"`, `"\n"`, `"é"`, `"\ue000"`, `"\uffff"`, `"😂"`, "\"\x7f\"",
		`"a text that is longer than thirty-two bytes: \\\\\" \t\/ \\"`, `"é\r\n\b\f and more than a word"`, "\"a word, and \xc3 and\tmore\""})
	scalars := rapid.OneOf(names, rapid.SampledFrom(strings.Fields("null true 0 -0 -7 10 1.50 1E3 1e-7 123456789012345678901")))
	space := rapid.SampledFrom([]string{"", "", " ", "\r\n\t"})
	var value func(t *rapid.T, depth int) string
	value = func(t *rapid.T, depth int) string {
		shape := rapid.SampledFrom([]string{"", "[]", "{}", "{}"}).Draw(t, "shape")
		if shape == "" || depth == 3 {
			return space.Draw(t, "space") + scalars.Draw(t, "scalar") + space.Draw(t, "space")
		}
		items := make([]string, rapid.IntRange(0, 4).Draw(t, "items"))
		for i := range items {
			if items[i] = value(t, depth+1); shape == "{}" {
				items[i] = names.Draw(t, "name") + space.Draw(t, "space") + ":" + items[i]
			}
		}
		return shape[:1] + space.Draw(t, "space") + strings.Join(items, ",") + shape[1:]
	}
	rapid.Check(t, func(t *rapid.T) {
		raw := []byte(value(t, 0))
		_, _ = agreeWithLibrary(t, raw)
		for at := range raw {
			_, _ = agreeWithLibrary(t, slices.Delete(bytes.Clone(raw), at, at+1))
		}
	})
}

func FuzzCanonicalize(f *testing.F) {
	for _, seed := range []string{`{"b":[1,2.50,{"\\":"\""}],"a":null}`, `[1e21,-0,123456789012345678901]`, `"\\\\"`, `{"`, `[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		rebuild(raw, 0) // the walkers must end, and not panic, on anything
		canonical, err := agreeWithLibrary(t, raw)
		if err != nil {
			return
		}
		if again, err := Canonicalize(canonical); !bytes.Equal(again, canonical) {
			t.Fatalf("%s became %s, %v", canonical, again, err)
		}
		var before, after any
		if stdjson.Unmarshal(raw, &before) != nil || stdjson.Unmarshal(canonical, &after) != nil || !reflect.DeepEqual(before, after) {
			t.Fatalf("%s changed its meaning as %s", raw, canonical)
		}
		if walked := rebuild(canonical, 0); walked != string(canonical) {
			t.Fatalf("walking %s gave %s", canonical, walked)
		}
	})
}

func rebuild(value jsontext.Value, depth int) string {
	var parts []string
	if depth > MaxDepth {
		return ""
	}
	for name, member := range Members(value) {
		parts = append(parts, `"`+string(name)+`":`+rebuild(member, depth+1))
	}
	for element := range Elements(value) {
		parts = append(parts, rebuild(element, depth+1))
	}
	if Text(value); parts == nil {
		return string(value)
	}
	return string(value[0]) + strings.Join(parts, ",") + string(value[len(value)-1])
}

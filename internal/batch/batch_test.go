package batch_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
)

func decode(body []byte) ([]string, error) {
	return batch.Decode(body, func(item batch.Item) (string, error) {
		value, err := canon.Canonicalize(item.JSON)
		if err == nil && value.Kind() != '{' {
			err = fault.Invalid("invalid_record", "Not an object.")
		}
		return string(value), err
	})
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func objects(depth int) *rapid.Generator[any] {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a{}[],:\"\\\n é")), 0, 6, -1)
	values := []*rapid.Generator[any]{text.AsAny(), rapid.Int32().AsAny()}
	if depth > 0 {
		values = append(values, objects(depth-1), rapid.SliceOfN(objects(depth-1), 0, 2).AsAny())
	}
	return rapid.MapOfN(text, rapid.OneOf(values...), 0, 3).AsAny()
}

func TestEveryLayoutGivesTheSameItems(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(objects(2), 1, 5).Draw(t, "values")
		var file bytes.Buffer
		encoder := json.NewEncoder(&file)
		if rapid.Bool().Draw(t, "pretty") {
			encoder.SetIndent("", " ")
		}
		if rapid.Bool().Draw(t, "array") {
			_ = encoder.Encode(values)
		} else {
			for _, value := range values {
				_ = encoder.Encode(value)
			}
		}
		text := file.String()
		for rapid.Bool().Draw(t, "unindented") && strings.Contains(text, "\n ") {
			text = strings.ReplaceAll(text, "\n ", "\n")
		}
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n", " \t\n"}).Draw(t, "line end"))
		switch rapid.SampledFrom([]string{"", "BOM", "UTF-16"}).Draw(t, "encoding") {
		case "BOM":
			text = "\uFEFF" + text
		case "UTF-16":
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		}
		data := []byte(text)
		if rapid.Bool().Draw(t, "gzip") {
			data = zipped(data)
		}

		var want []string
		for _, value := range values {
			canonical, _ := canon.Marshal(value)
			want = append(want, string(canonical))
		}
		if got, err := decode(data); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q gave %q, %v", text, got, err)
		}
		scanner, err := batch.NewScanner(iotest.OneByteReader(bytes.NewReader(data)), int64(len(text)))
		for _, value := range want {
			var item batch.Item
			if err == nil {
				item, err = scanner.Next()
			}
			if got, _ := canon.Canonicalize(item.JSON); string(got) != value {
				t.Fatalf("%q, a byte at a time, gave %s, %v", text, got, err)
			}
		}
	})
}

func TestALineThatWasCutOffTakesNoOtherWithIt(t *testing.T) {
	const record = `{"a": [{"b": 1}, 2], "c": {"d": "e"}}`
	for _, good := range []string{record, "{\n \"a\": [\n  {}\n ]\n}"} {
		for cut := 1; cut < len(record); cut++ {
			bad := record[:cut] + "\r\n"
			file := bad + good + "\n" + bad + bad + good + "\n" + bad + good
			scanner, err := batch.NewScanner(iotest.OneByteReader(strings.NewReader(file)), int64(len(file)))
			var got []string
			for err == nil {
				var item batch.Item
				if item, err = scanner.Next(); err == nil {
					got = append(got, strings.TrimSpace(string(item.JSON)))
				}
			}
			if bad = strings.TrimSpace(bad); !slices.Equal(got, []string{bad, good, bad, bad, good, bad, good}) {
				t.Errorf("%q gave %q", file, got)
			}
		}
	}
}

func TestAStrayBracketLosesNoRecord(t *testing.T) {
	const good = `{"a":1}` + "\n"
	for _, stray := range []string{"[", "[INFO] started", "[2027-01-02 09:30:00 stopped", "[1, 2", "[a,", `["cut`, `[{"cut":`, "[[", "[,", "[] ok", "[{main}] up"} {
		file := stray + "\n" + good + good + stray + "\r\n" + good + good + good
		scanner, err := batch.NewScanner(iotest.OneByteReader(strings.NewReader(file)), int64(len(file)))
		records, bad := 0, 0
		for err == nil {
			var item batch.Item
			if item, err = scanner.Next(); string(item.JSON)+"\n" == good {
				records++
			} else if err == nil {
				bad++
			}
		}
		if records != 5 || bad < 2 || !errors.Is(err, io.EOF) {
			t.Errorf("%q: %d records and %d bad items, then %v", stray, records, bad, err)
		}
	}
}

func TestRefusalsNameEveryBadLine(t *testing.T) {
	whole := zipped([]byte(strings.Repeat(`{"a":1}`+"\n", 1000)))
	for name, c := range map[string]struct{ input, want string }{
		"cut in a string":     {"{}\n{\"a\":\"b\n{}\n{\"c\n", "invalid_json 2, invalid_json 4"},
		"missing brace":       {"{\"a\":1\n{}\n\n{\"a\":{}\n{}", "invalid_json 1, invalid_json 4"},
		"log noise":           {"INFO started [ok] {pid 4}\r\n{}\r\n42\r\n", "invalid_json 1, invalid_record 3"},
		"duplicate key":       {"{}\n{\"a\":1,\"a\":2}", "invalid_json 2 /a"},
		"element of an array": {"[{},\n 7,\n {}]", "invalid_record 2 /1"},
		"unclosed array":      {"[{},\n{}", "invalid_json 2"},
		"missing comma":       {"[{}\n{}]", "invalid_json 2"},
		"commas, no array":    {"{},\n{},\n{},,", "invalid_json 3"},
		"trailing comma":      {"[{},]", "invalid_json 1"},
		"nothing":             {" \n", "empty_body 0"},
		"cut gzip":            {string(whole[:len(whole)-6]), "unreadable_input 0"},
		"deep":                {strings.Repeat(`{"a":`, 129) + "1" + strings.Repeat("}", 129), "limit_exceeded 1"},
		"large record":        {"{}\n{\"a\":\"" + strings.Repeat("x", audit.MaxRecordBytes) + `"}`, "limit_exceeded 2"},
		"many records":        {strings.Repeat("{}\n", audit.MaxBatchRecords+1), "limit_exceeded 0"},
		"gzip bomb":           {string(zipped(bytes.Repeat([]byte(" "), audit.MaxBatchBytes+1))), "limit_exceeded 0"},
	} {
		_, err := decode([]byte(c.input))
		refusal := fault.From(err)
		if refusal == nil {
			t.Errorf("%s: got %v, want a refusal", name, err)
			continue
		}
		if refusal.Causes == nil {
			refusal.Causes = []*fault.Error{refusal}
		}
		var got []string
		for _, cause := range refusal.Causes {
			place := fmt.Sprint(cause.Code, " ", cause.Line)
			if strings.Contains(c.want, "/") {
				place += " " + cause.Pointer
			}
			got = append(got, place)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestBatchesAtTheLimitsPass(t *testing.T) {
	largest := `{"a":"` + strings.Repeat("x", audit.MaxRecordBytes-len(`{"a":""}`)) + `"}`
	for input, want := range map[string]int{
		"[]": 0, largest + "\r\n": 1, strings.Repeat("{}\n", audit.MaxBatchRecords): audit.MaxBatchRecords,
	} {
		if got, err := decode([]byte(input)); err != nil || len(got) != want {
			t.Errorf("got %d items and %v, want %d", len(got), err, want)
		}
	}
}

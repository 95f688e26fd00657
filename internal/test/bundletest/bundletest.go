// Package bundletest alters bundles, for the tests of every verifier that reads them.
package bundletest

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"slices"
	"testing"

	"github.com/countersign-desk/countersign/internal/bundle"
	"github.com/countersign-desk/countersign/internal/event"
)

// Fault is one way to alter a bundle of at least three entries, and the code that names it.
type Fault struct {
	Name, Code string
	alter      func(files map[string][]byte)
}

// Faults lists what a verifier must catch.
var Faults = []Fault{
	{"a changed byte", event.RecordHashMismatch, replace("entries.jsonl", `"salt":"`, `"salT":"`)},
	{"a changed leaf", bundle.EntryChanged, replace("entries.jsonl", `"recorded_at":"2`, `"recorded_at":"1`)},
	{"a missing line", bundle.EntryMissing, lines(func(l [][]byte) [][]byte { return slices.Delete(l, 1, 2) })},
	{"a missing last line", bundle.EntryMissing, lines(func(l [][]byte) [][]byte { return l[:len(l)-1] })},
	{"an added line", bundle.EntryAdded, lines(func(l [][]byte) [][]byte { return slices.Insert(l, 1, l[0]) })},
	{"an added last line", bundle.EntryAdded, lines(func(l [][]byte) [][]byte { return append(l, l[1]) })},
	{"two lines swapped", bundle.EntriesReordered, lines(func(l [][]byte) [][]byte {
		l[0], l[2] = l[2], l[0]
		return l
	})},
	{"a body passed off as purged", bundle.EntryChanged, lines(func(l [][]byte) [][]byte {
		leaf, _, _ := bytes.Cut(l[1], []byte(`,"body":`))
		l[1] = slices.Concat(leaf, []byte("}\n"))
		return l
	})},
	{"a changed manifest", event.RecordHashMismatch, replace("manifest.json", `"entries":`, `"entries":1`)},
	{"a changed report", bundle.FileChanged, replace("report.html", "Evidence", "evidence")},
	{"a changed checkpoint", bundle.FileChanged, replace("checkpoint.txt", "\n", "\n1")},
	{"changed proofs", bundle.FileChanged, replace("proofs.txt", "0 ", "00 ")},
	{"a changed authority", bundle.FileChanged, replace("authority.jsonl", "", "\n")},
	{"a missing authority", bundle.FileMissing, func(files map[string][]byte) { delete(files, "authority.jsonl") }},
	{"a missing file", bundle.FileMissing, func(files map[string][]byte) { delete(files, "report.html") }},
	{"an added file", bundle.FileAdded, func(files map[string][]byte) { files["notes.txt"] = []byte("All is well.") }},
}

// Apply returns a copy of the bundle with the fault in it.
func (f Fault) Apply(t testing.TB, file []byte) []byte {
	t.Helper()
	files := Unzip(t, file)
	f.alter(files)
	return Zip(t, files)
}

func replace(name, old, altered string) func(map[string][]byte) {
	return func(files map[string][]byte) {
		files[name] = bytes.Replace(files[name], []byte(old), []byte(altered), 1)
	}
}

func lines(alter func([][]byte) [][]byte) func(map[string][]byte) {
	return func(files map[string][]byte) {
		files["entries.jsonl"] = bytes.Join(alter(slices.Collect(bytes.Lines(files["entries.jsonl"]))), nil)
	}
}

// Unzip returns a bundle's files by name.
func Unzip(t testing.TB, file []byte) map[string][]byte {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for _, f := range archive.File {
		if files[f.Name], err = fs.ReadFile(archive, f.Name); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

// Zip packs files as another tool might: in any order, and without compression.
func Zip(t testing.TB, files map[string][]byte) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err == nil {
			_, err = w.Write(content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

//go:build conformance

package conformance

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func printedBy(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).Output()
	testkit.Check(t, err)
	return strings.TrimSpace(string(out))
}

// sources yields the files of one language under root, without tests, whose sample secrets are meant to look real.
func sources(t testing.TB, root, extension string, yield func(path, text string)) {
	t.Helper()
	skipped := []string{"test", "tests", "testdata", "idle_test", "cmd"}
	testkit.Check(t, filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(skipped, entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular() || filepath.Ext(path) != extension || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		content, err := os.ReadFile(path)
		if utf8.Valid(content) {
			yield(path, string(content))
		}
		return err
	}))
}

var (
	maskLength = regexp.MustCompile(`\d+`)
	// Unquoted, these are a program's own text: operators, or a name with at most a short number in it.
	plainCode = regexp.MustCompile(`^([^\pL\pN]+|[!*&]?[A-Za-z_$][A-Za-z_$.]*\d{0,2}[A-Za-z_$.]*)$`)
	// A text, a comment, or a line of a settings file that a program holds.
	inProse = regexp.MustCompile("[\"'`]|//|#|^\\s*\\*|>>>|^\\s*\\w+:$")
)

// falseMasks counts the masks in text that should have none.
type falseMasks struct {
	t             *testing.T
	bytes, masks  int
	lines, inCode int
}

func (f *falseMasks) add(where, text, masked string) {
	f.bytes, f.lines = f.bytes+len(text), f.lines+strings.Count(text, "\n")
	at, copied := 0, 0
	for _, place := range mask.Pattern.FindAllStringIndex(masked, -1) {
		at += place[0] - copied
		copied = place[1]
		length := 0
		for _, digit := range maskLength.FindString(masked[place[0]:]) {
			length = length*10 + int(digit-'0')
		}
		end := at
		for range length {
			_, size := utf8.DecodeRuneInString(text[end:])
			end += size
		}
		line, hidden := text[strings.LastIndexByte(text[:at], '\n')+1:at], text[at:end]
		f.t.Logf("%s: %s«%.60s»", filepath.Base(where), strings.TrimSpace(line[max(len(line)-60, 0):]), hidden)
		if f.masks++; plainCode.MatchString(hidden) && !inProse.MatchString(line) {
			f.inCode++
			f.t.Errorf("%s: %q is an operator or a plain identifier", where, hidden)
		}
		at = end
	}
}

func TestMaskingLeavesSourceCodeAlone(t *testing.T) {
	for _, corpus := range []struct {
		name, root, extension string
	}{
		{"Go's standard library", filepath.Join(printedBy(t, "go", "env", "GOROOT"), "src"), ".go"},
		{"the JavaScript client's dependencies", "../../../client/js/node_modules", ".js"},
		{"Python, with mypy, pip and setuptools", "../../../.bin/python-tools/lib/python3.12", ".py"},
	} {
		t.Run(corpus.name, func(t *testing.T) {
			count := falseMasks{t: t}
			sources(t, corpus.root, corpus.extension, func(path, text string) { count.add(path, text, mask.Masker{}.MaskText(text)) })
			t.Logf("%d masks in %d lines (%d MB); %d hide an operator or a plain identifier", count.masks, count.lines, count.bytes>>20, count.inCode)
			if count.lines < 100_000 || count.masks > count.lines/10_000 {
				t.Errorf("want at most one mask in 10,000 lines, of 100,000 or more")
			}
		})
	}
}

func TestMaskingLeavesCodingCallsAlone(t *testing.T) {
	calls, masked := 0, 0
	for line := range bytes.Lines(readData(t, "coding-calls/calls.jsonl")) {
		call, err := canon.Canonicalize(line)
		testkit.Check(t, err)
		calls++
		if shown, pointers := (mask.Masker{}).Mask(canon.Member(call, "arguments")); pointers != nil {
			masked++
			t.Logf("%.400s", shown)
		}
	}
	t.Logf("%d of %d calls have a mask", masked, calls)
	if calls == 0 || masked > calls/1000 {
		t.Error("want at most one in 1,000")
	}
}

func BenchmarkMaskingSourceCode(b *testing.B) {
	const size = 20_000
	var responses [][]byte
	sources(b, filepath.Join(printedBy(b, "go", "env", "GOROOT"), "src", "net"), ".go", func(_, text string) {
		if len(text) >= size {
			response, err := canon.Marshal(strings.ToValidUTF8(text[:size], ""))
			testkit.Check(b, err)
			responses = append(responses, response)
		}
	})
	b.SetBytes(size)
	for i := 0; b.Loop(); i++ {
		mask.Masker{}.Mask(responses[i%len(responses)])
	}
}

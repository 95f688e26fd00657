// Package batch splits what callers send, or keep in files, into JSON objects:
// one object, an array or JSON Lines, compressed with gzip or not.
package batch

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/plain"
)

var gzipMagic = []byte{0x1f, 0x8b}

// Scanner reads items one at a time, and holds only the current one. It finds
// where an item ends and leaves the syntax inside to its caller, so a broken
// line does not hide the lines after it.
type Scanner struct {
	in          io.Reader
	failure     error // why in has no more, once it has not
	buffer      []byte
	unread      []byte // within buffer
	line        int
	broken      int // the line before which an item has proved to be several
	state       arrayState
	element     int
	opening     int // the line of the array's [
	sawArray    bool
	afterObject bool // where a comma may follow, as in a slice that was cut from an array
}

type arrayState int

const (
	outside arrayState = iota
	opened
	afterElement
	afterComma
	abandoned // its syntax failed, so it may never have been one; what is left of its punctuation is passed over
)

func (a arrayState) within() bool { return a != outside && a != abandoned }

// NewScanner reads from r, giving up after limit bytes of decompressed input.
func NewScanner(r io.Reader, limit int64) (*Scanner, error) {
	start := make([]byte, len(gzipMagic))
	n, err := io.ReadFull(r, start)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	r = io.MultiReader(bytes.NewReader(start[:n]), r)
	if bytes.Equal(start, gzipMagic) {
		if r, err = gzip.NewReader(r); err != nil {
			return nil, unreadable(err)
		}
	}
	return &Scanner{in: plain.Reader(&limited{r: r, limit: limit}), line: 1}, nil
}

// scanBody is NewScanner for a request. Most hold one record, which is far smaller than a stream's buffers.
func scanBody(body []byte) (*Scanner, error) {
	const small = 4 << 10
	if len(body) > small || bytes.HasPrefix(body, gzipMagic) {
		return NewScanner(bytes.NewReader(body), audit.MaxBatchBytes)
	}
	text, err := plain.Bytes(body)
	if err != nil {
		return nil, unreadable(err)
	}
	return &Scanner{unread: text, failure: io.EOF, line: 1}, nil
}

// Size is how many bytes a body has after decompression, up to the limit for a batch.
func Size(body []byte) int64 {
	if !bytes.HasPrefix(body, gzipMagic) {
		return int64(len(body))
	}
	r, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return 0
	}
	// The size in gzip's trailer is the sender's word. A scanner stops where this does, and says why.
	size, _ := io.CopyN(io.Discard, r, audit.MaxBatchBytes)
	return size
}

// Next returns the next item, which is good until the next call, or io.EOF.
// Nothing can be read after any other error.
func (s *Scanner) Next() (Item, error) {
	for {
		switch {
		case len(s.unread) > 0 || s.fill():
		case !errors.Is(s.failure, io.EOF):
			return Item{}, unreadable(s.failure)
		case s.state.within():
			return s.abandon("is never closed with ]"), nil
		default:
			return Item{}, io.EOF
		}
		switch c := s.unread[0]; {
		case c == '\n':
			s.line++
		case isSpace(c):
		case !s.state.within() && c == '[' && s.opensArray():
			s.state, s.element, s.opening, s.sawArray = opened, 0, s.line, true
		case c == ',' && (s.state == abandoned || s.state == outside && s.afterObject):
			s.afterObject = false
		case s.state == afterElement && c == ',':
			s.state = afterComma
		case (s.state == opened || s.state == afterElement || s.state == abandoned) && c == ']':
			s.state = outside
		case s.state == afterElement:
			return s.abandon("needs a comma or ] after each element"), nil
		case s.state != outside && (c == ',' || c == ']'):
			return s.abandon("has a comma too many"), nil
		default:
			return s.readItem()
		}
		s.unread = s.unread[1:]
	}
}

// fill adds to what is unread, and reports whether it could.
func (s *Scanner) fill() bool {
	const chunk = 32 << 10
	if s.failure != nil {
		return false
	}
	had := len(s.unread)
	if cap(s.unread)-had < chunk/8 {
		s.buffer = slices.Grow(append(s.buffer[:0], s.unread...), max(had, chunk))
		s.unread = s.buffer
	}
	n, err := io.ReadAtLeast(s.in, s.unread[had:cap(s.unread)], 1)
	s.unread, s.failure = s.unread[:had+n], err
	return n > 0
}

func (s *Scanner) readItem() (Item, error) {
	item := Item{Place: Place{Line: s.line}}
	end := valueEnd{inArray: s.state.within(), byLines: s.line < s.broken}
	if end.inArray {
		item.Element = s.element + 1
	} else if s.unread[0] == '[' {
		end.last = '[' // it opens no array, so this runs to the end of its line
	}
	size, done := 0, false
	take := func() (taken []byte) {
		taken, s.unread, size = s.unread[:size:size], s.unread[size:], 0
		s.line += bytes.Count(taken, []byte{'\n'})
		return taken
	}
	for !done && (size < len(s.unread) || s.fill()) {
		var more int
		more, done = end.find(s.unread[size:])
		if size += more; size > audit.MaxRecordBytes || item.flaw != nil {
			item.flaw = errTooLarge
			take()
		}
	}
	if !done && !errors.Is(s.failure, io.EOF) {
		return Item{}, unreadable(s.failure)
	}
	// A line that was cut off after a comma, colon or [ runs on into the next, which may be good.
	if text := jsontext.Value(s.unread[:size]); end.doubtful && item.flaw == nil && !text.IsValid(jsontext.AllowDuplicateNames(true)) {
		s.broken = s.line + bytes.Count(text, []byte{'\n'})
		return s.readItem()
	}
	if end.inArray {
		s.state, s.element = afterElement, item.Element
	}
	item.JSON = take()
	s.afterObject = !end.inArray && bytes.HasSuffix(item.JSON, []byte("}"))
	return item, nil
}

// arrayStart tells an array from a line of a log, such as "[INFO] started" or "[2027-01-02 09:30] stopped".
var arrayStart = regexp.MustCompile(`^\[\s*($|[{\["]|\][ \t\r]*($|[\n\[{])|(null|true|false|-?[\d.]+)\s*,)`)

func (s *Scanner) opensArray() bool {
	const enough = 64
	for len(s.unread) < enough && s.fill() {
		continue
	}
	return arrayStart.Match(s.unread[:min(len(s.unread), enough)])
}

// abandon reports a fault in an array's syntax as an item, so that the records after it are still read.
func (s *Scanner) abandon(why string) Item {
	s.state = abandoned
	return Item{Place: Place{Line: s.line}, flaw: fault.Invalid("invalid_json", "The array that opens on line %d %s.", s.opening, why)}
}

func unreadable(err error) error {
	if fault.From(err) != nil {
		return err
	}
	return fault.Invalid("unreadable_input", "The input is cut short or damaged: %v.", err)
}

// limited fails once more than limit bytes have been read.
type limited struct {
	r           io.Reader
	limit, read int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.read += int64(n); l.read > l.limit {
		return 0, fault.TooLarge("The limit for a batch is %d MiB after decompression.", l.limit>>20)
	}
	return n, err
}

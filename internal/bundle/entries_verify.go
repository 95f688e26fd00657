package bundle

import (
	"bufio"
	"errors"
	"io"

	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// maxLine is well above the largest entry, and bounds the memory that a forged one can take.
const maxLine = 64 << 20

// walk rebuilds the tree from a bundle's entries and the pieces between them.
type walk struct {
	*verifier
	fold
	proofs *bufio.Scanner

	lines, purged int64
	fault         *event.Failure // the first; the lines after it are only counted
	absent        int64          // the entry that should have come where the fault is, or -1
}

func (v *verifier) checkEntries() error {
	w := walk{verifier: v, absent: -1}
	w.noteRoot()
	meter := NewMeter()
	err := v.files.stream(proofsFile, func(proofs io.Reader) error {
		w.proofs = bufio.NewScanner(proofs)
		return v.files.stream(entriesFile, func(entries io.Reader) error {
			// Reading a little past the signed size shows what was added, and no more is worth the time.
			return w.run(io.TeeReader(io.LimitReader(entries, v.manifest.Files[entriesFile].Bytes+maxLine), meter))
		})
	})
	switch intact := meter.File() == v.manifest.Files[entriesFile]; {
	case err != nil:
		return err
	case w.fault != nil || w.lines != v.manifest.Entries:
		return w.diagnose()
	case w.root() != v.head.Root && intact:
		return event.Fail(ProofInvalid, "The entries and the proofs do not lead to the checkpoint's root.")
	case w.root() != v.head.Root:
		return event.Fail(EntryChanged, "A leaf in %s was changed: the entries no longer lead to the checkpoint's root.", entriesFile)
	case w.purged != v.manifest.PurgedEntries:
		return event.Fail(EntryChanged, "%d entries have no body, but the manifest says %d.", w.purged, v.manifest.PurgedEntries)
	case !intact:
		return changed(entriesFile)
	}
	return w.conclude()
}

func (w *walk) run(entries io.Reader) error {
	scanner := bufio.NewScanner(entries)
	scanner.Buffer(make([]byte, bufferBytes), maxLine)
	for scanner.Scan() {
		w.lines++
		e, ok := parseEntry(scanner.Bytes())
		switch {
		case w.fault == nil && !ok:
			w.fault = event.Fail(EntryChanged, "Line %d of %s is not an entry.", w.lines, entriesFile)
		case w.fault == nil:
			w.fault = w.take(e)
		case ok && e.Index == w.absent:
			w.fault = event.Fail(EntriesReordered, "Entry %d is on line %d of %s, after a later one.", e.Index, w.lines, entriesFile)
		}
		if w.Progress != nil && w.lines%(1<<14) == 0 {
			w.Progress(w.lines, w.manifest.Entries)
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return event.Fail(EntryChanged, "Line %d of %s is longer than the limit of %d bytes.", w.lines+1, entriesFile, maxLine)
	}
	if w.fault == nil {
		w.fault = w.fillTo(w.head.Size)
	}
	if w.fault == nil && w.proofs.Scan() {
		w.fault = event.Fail(ProofInvalid, "%s goes on past the end of the tree.", proofsFile)
	}
	return scanner.Err()
}

func (w *walk) take(e ledger.Entry) *event.Failure {
	span := w.manifest.Range
	if e.Index >= w.head.Size || span != nil && (e.Index < span.From || e.Index > span.To) {
		return w.misplaced(e)
	}
	if fault := w.fillTo(e.Index); fault != nil {
		return fault
	}
	if e.Index != w.size {
		return w.misplaced(e)
	}
	if export.CheckBody(e) != nil {
		return event.Fail(event.RecordHashMismatch, "Entry %d, on line %d of %s, does not have the digest that its leaf states.", e.Index, w.lines, entriesFile)
	}
	if e.Body == nil {
		w.purged++
	}
	w.grow(piece{e.Index, 1, ledger.LeafHash(e.Leaf)})
	w.rules.Add(e)
	w.lastIndex = e.Index
	return nil
}

func (w *walk) misplaced(e ledger.Entry) *event.Failure {
	return event.Fail(EntryChanged, "Entry %d does not belong on line %d of %s.", e.Index, w.lines, entriesFile)
}

// fillTo adds pieces until the tree has at least end leaves.
func (w *walk) fillTo(end int64) *event.Failure {
	for w.size < end {
		more := w.proofs.Scan()
		p, ok := parsePiece(w.proofs.Bytes())
		switch {
		case more && (!ok || p.start+p.width > w.head.Size):
			return event.Fail(ProofInvalid, "%s has no valid piece at index %d.", proofsFile, w.size)
		case !more || p.start != w.size:
			w.absent = w.size
			return event.Fail(EntryMissing, "The entries and the proofs do not meet at entry %d, near line %d of %s.", w.size, w.lines, entriesFile)
		}
		w.grow(p)
	}
	return nil
}

func (w *walk) grow(p piece) {
	w.add(p)
	w.prove(p)
	w.noteRoot()
}

func (w *walk) noteRoot() {
	if w.earlier != nil && w.earlier.Size == w.size {
		w.rootThen = new(w.root())
	}
}

// diagnose names the fault. At the line where it shows, a removal looks like a
// swap, and an insertion like a change; the signed number of lines tells them apart.
func (w *walk) diagnose() *event.Failure {
	if w.lines == w.manifest.Entries {
		return w.fault
	}
	code, where := EntryAdded, ""
	if w.lines < w.manifest.Entries {
		code = EntryMissing
	}
	if w.fault != nil {
		where = " " + w.fault.Detail
	}
	return event.Fail(code, "%s has %d lines, but the manifest says %d.%s", entriesFile, w.lines, w.manifest.Entries, where)
}

func (w *walk) conclude() error {
	w.report.Pass("entries", "All %d entries (%d of them purged) are in that ledger, unchanged and in order.", w.lines, w.purged)
	switch span := w.manifest.Range; {
	case span == nil:
		w.report.Omit("completeness", "That every entry matching the filter is included is the issuer's signed word. Only a range of indexes can be proved complete.")
	case w.lines != span.To-span.From+1:
		return event.Fail(EntryMissing, "The manifest promises every entry from %d to %d, but there are only %d.", span.From, span.To, w.lines)
	default:
		w.report.Pass("completeness", "No entry from %d to %d is left out.", span.From, span.To)
	}
	return nil
}

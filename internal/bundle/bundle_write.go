package bundle

import (
	"archive/zip"
	"bufio"
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

const bufferBytes = 256 << 10

// Writer writes one bundle. It rebuilds the tree as it goes, and signs nothing that would not verify.
type Writer struct {
	zip      *zip.Writer
	key      ed25519.PrivateKey
	manifest Manifest
	signed   []byte
	head     ledger.Checkpoint
	entries  *bufio.Writer
	meter    *Meter // of entries
	scratch  io.ReadWriteSeeker
	prover   prover
	report   report
	brought  authorities

	cosignatures []Cosignature
}

// NewWriter starts a bundle on out. A zip takes one file at a time, so the
// proofs wait in scratch, which must be empty, until the entries are written.
func NewWriter(out io.Writer, scratch io.ReadWriteSeeker, subject Subject, tree Tree, key ed25519.PrivateKey) (*Writer, error) {
	head, err := ledger.ParseCheckpoint(tree.Checkpoint)
	if err != nil {
		return nil, err
	}
	brought := authorities{entries: tree.Authority, voters: map[string]bool{}, grants: map[identity.Grant]bool{}}
	tree.Cuts = append(brought.cuts(), tree.Cuts...)
	w := &Writer{
		zip: zip.NewWriter(out), key: key, signed: tree.Checkpoint, head: head, meter: NewMeter(), scratch: scratch, brought: brought,
		manifest: Manifest{Subject: subject, FormatVersion: FormatVersion, Files: map[string]File{}},
		prover:   newProver(tree, head.Size, bufio.NewWriterSize(scratch, bufferBytes)),

		cosignatures: tree.Cosignatures,
	}
	w.zip.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(out, flate.BestSpeed)
	})
	file, err := w.create(entriesFile)
	if err != nil {
		return nil, err
	}
	w.entries = bufio.NewWriterSize(io.MultiWriter(file, w.meter), bufferBytes)
	return w, nil
}

// Add writes an entry. Entries come in the order of their indexes.
func (w *Writer) Add(e ledger.Entry) error {
	if e.Index < w.prover.size || e.Index >= w.head.Size {
		return fmt.Errorf("entry %d is out of order, or beyond the checkpoint", e.Index)
	}
	if err := export.CheckBody(e); err != nil {
		return err
	}
	if err := w.prover.fillTo(e.Index); err != nil {
		return fmt.Errorf("prove entry %d: %w", e.Index, err)
	}
	w.prover.add(piece{e.Index, 1, ledger.LeafHash(e.Leaf)})
	w.manifest.Entries++
	if e.Body == nil {
		w.manifest.PurgedEntries++
	}
	w.report.add(e)
	w.brought.note(e)
	_, err := w.entries.Write(appendEntry(w.entries.AvailableBuffer(), e))
	return err
}

// Finish writes the remaining files and signs the bundle.
func (w *Writer) Finish(purges []export.PurgeDay) error {
	if err := w.prover.fillTo(w.head.Size); err != nil {
		return fmt.Errorf("prove the end of the tree: %w", err)
	}
	if w.prover.root() != w.head.Root {
		return export.ErrDamaged.Saying("The ledger's entries do not lead to its signed checkpoint. Run countersign ledger check.")
	}
	if err := w.entries.Flush(); err != nil {
		return err
	}
	w.manifest.Files[entriesFile] = w.meter.File()
	w.manifest.Purges = purges
	if err := w.writeCompanions(); err != nil {
		return err
	}
	if err := w.sign(); err != nil {
		return err
	}
	return w.zip.Close()
}

func (w *Writer) writeCompanions() error {
	if err := w.prover.out.Flush(); err != nil {
		return fmt.Errorf("save the proofs: %w", err)
	}
	if _, err := w.scratch.Seek(0, io.SeekStart); err != nil {
		return fmt.Errorf("read the proofs back: %w", err)
	}
	page, err := w.report.render(w.manifest, w.head)
	if err != nil {
		return err
	}
	authority, err := w.brought.lines()
	if err != nil {
		return err
	}
	if err := w.write(authorityFile, bytes.NewReader(authority)); err != nil {
		return err
	}
	if err := w.writeCosignatures(); err != nil {
		return err
	}
	if err := w.write(proofsFile, w.scratch); err != nil {
		return err
	}
	if err := w.write(checkpointFile, bytes.NewReader(w.signed)); err != nil {
		return err
	}
	return w.write(reportFile, bytes.NewReader(page))
}

func (w *Writer) sign() error {
	manifest, err := canon.Marshal(w.manifest)
	if err != nil {
		return err
	}
	signature, err := canon.Marshal(event.Sign(manifest, w.key))
	if err != nil {
		return err
	}
	if err := w.write(manifestFile, bytes.NewReader(manifest)); err != nil {
		return err
	}
	return w.write(signatureFile, bytes.NewReader(signature))
}

func (w *Writer) write(name string, content io.Reader) error {
	meter := NewMeter()
	file, err := w.create(name)
	if err == nil {
		_, err = io.Copy(io.MultiWriter(file, meter), content)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	w.manifest.Files[name] = meter.File()
	return nil
}

func (w *Writer) create(name string) (io.Writer, error) {
	return w.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: w.manifest.CreatedAt.Time})
}

// Package bundle writes and verifies evidence bundles: zip files of ledger entries
// with all that is needed to check them offline. docs/evidence-format.md defines
// the format. Both directions stream, in memory that grows only with the bundle's requests.
package bundle

import (
	"crypto/sha256"
	"hash"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// FormatVersion is the format_version of the manifests that we write. We read version 1 too.
const FormatVersion = 2

const (
	manifestFile   = "manifest.json"
	signatureFile  = "signature.json"
	checkpointFile = "checkpoint.txt"
	entriesFile    = "entries.jsonl"
	proofsFile     = "proofs.txt"
	reportFile     = "report.html"
	authorityFile  = "authority.jsonl" // from version 2 on
)

// Every bundle has the basic files. Its manifest says which of the others.
var (
	basicFiles = []string{manifestFile, signatureFile, checkpointFile, entriesFile, proofsFile, reportFile}
	allFiles   = append([]string{authorityFile, cosignaturesFile}, basicFiles...)
)

// Subject says what a bundle is of, and who asked for it.
type Subject struct {
	ExportID  string              `json:"export_id"`
	CreatedAt canon.Time          `json:"created_at"`
	CreatedBy identity.Actor      `json:"created_by"`
	Filter    map[string][]string `json:"filter"`
	Range     *ledger.Range       `json:"range,omitzero"` // set when every entry in it is included
}

// Manifest is the signed list of a bundle's contents.
type Manifest struct {
	Subject
	FormatVersion int               `json:"format_version"`
	Entries       int64             `json:"entries"`
	PurgedEntries int64             `json:"purged_entries"`
	Purges        []export.PurgeDay `json:"purges"`
	Files         map[string]File   `json:"files"`
}

// File identifies the content of one file in the zip.
type File struct {
	Bytes  int64  `json:"bytes"`
	Digest string `json:"digest"`
}

// Meter is a writer that works out the File of what passes through it.
type Meter struct {
	hash  hash.Hash
	bytes int64
}

// NewMeter returns a meter that has seen nothing.
func NewMeter() *Meter { return &Meter{hash: sha256.New()} }

func (m *Meter) Write(p []byte) (int, error) {
	m.bytes += int64(len(p))
	return m.hash.Write(p)
}

// File describes what has been written so far.
func (m *Meter) File() File {
	return File{Bytes: m.bytes, Digest: canon.FormatDigest([sha256.Size]byte(m.hash.Sum(nil)))}
}

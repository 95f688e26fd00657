package bundle

import (
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/rulecheck"
	"github.com/countersign-desk/countersign/internal/witness"
	"github.com/countersign-desk/countersign/schemas"
)

// The codes of a failed check, beside those of package event.
const (
	Unreadable       = "bundle_unreadable"
	FileMissing      = "file_missing"
	FileAdded        = "file_added"
	FileChanged      = "file_changed"
	EntryMissing     = "entry_missing"
	EntryAdded       = "entry_added"
	EntryChanged     = "entry_changed"
	EntriesReordered = "entries_reordered"
	ProofInvalid     = "proof_invalid"
	Inconsistent     = "checkpoint_inconsistent"
	Unprovable       = "consistency_unprovable"
)

// Against is what the caller holds a bundle to.
type Against struct {
	Keys        event.KeySet
	Since       []byte        // an earlier signed checkpoint; optional
	Consistency []ledger.Hash // from Since to the bundle's checkpoint, for when the bundle cannot show that itself
	Passkeys    []passkey.Key // pinned: as their people handed them over
	Witnesses   []witness.Key // each must have cosigned every entry
	Progress    func(done, total int64)
}

type verifier struct {
	Against
	report    event.Report
	files     archive
	manifest  Manifest
	head      ledger.Checkpoint
	earlier   *ledger.Checkpoint
	rootThen  *ledger.Hash // the root at earlier's size, if the bundle shows it
	lastIndex int64        // of the entries

	rules    *rulecheck.Checker
	unproved map[int64]ledger.Hash // the leaves of authorityFile that the tree has yet to show
}

// Verify checks a bundle, and stops at the first fault.
func Verify(file io.ReaderAt, size int64, against Against) event.Report {
	v := verifier{Against: against}
	steps := []struct {
		check string
		run   func() error
	}{
		{"manifest", func() error { return v.checkManifest(file, size) }},
		{"files", v.checkFiles},
		{"checkpoint", v.checkCheckpoints},
		{"entries", v.checkEntries},
		{"consistency", v.checkConsistency},
		{"witness", v.checkWitnesses},
		{"rules", v.checkRules},
	}
	for _, step := range steps {
		if len(v.report.Failures) > 0 {
			v.report.Omit(step.check, "An earlier check failed.")
		} else if err := step.run(); err != nil {
			failure, ok := errors.AsType[*event.Failure](err)
			if !ok {
				failure = event.Fail(Unreadable, "%v.", err)
			}
			v.report.Refuse(failure)
		}
	}
	return v.report
}

func (v *verifier) checkManifest(file io.ReaderAt, size int64) (err error) {
	if v.files, err = openArchive(file, size); err != nil {
		return err
	}
	manifest, err := v.files.read(manifestFile)
	if err != nil {
		return err
	}
	v.report.Digest = canon.Digest(manifest)
	if err := v.checkSignature(manifest); err != nil {
		return err
	}
	version := canon.Member(manifest, "format_version")
	schema, known := schemas.BundleManifests[string(version)]
	if !known {
		return event.Fail(event.UnsupportedVersion, "The bundle is of format version %.20q; only 1 to %d are known.", version, FormatVersion)
	}
	if !v.report.Conform(schema, manifest) {
		return nil
	}
	if err := json.Unmarshal(manifest, &v.manifest); err != nil {
		return event.Fail(event.SchemaInvalid, "%s", canon.Explain(err).Message)
	}
	v.report.Pass("manifest", "Export %.80q of %s was signed by the trusted key %.80q.", v.manifest.ExportID, v.manifest.CreatedAt, v.report.KeyID)
	return nil
}

func (v *verifier) checkSignature(manifest []byte) error {
	file, err := v.files.read(signatureFile)
	if err != nil {
		return err
	}
	signature, err := event.ParseSignature(file)
	if err != nil {
		return event.Fail(event.SignatureInvalid, "%s: %v", signatureFile, err)
	}
	key, failure := signature.Check(manifest, v.Keys, keyring.Manifest)
	if failure != nil {
		return event.Fail(failure.Code, "%s: %s", manifestFile, failure.Detail)
	}
	// Nothing is signed over this file, so it may hold nothing but what was just checked.
	if written, err := canon.Marshal(signature.Normal(manifest, key)); err != nil || string(written) != string(file) {
		return event.Fail(FileChanged, "%s is not as it was written.", signatureFile)
	}
	v.report.KeyID = key.ID
	return nil
}

// checkFiles leaves the entries to checkEntries, which can say more about a difference.
func (v *verifier) checkFiles() error {
	for _, name := range allFiles {
		want, listed := v.manifest.Files[name]
		if !listed && v.files[name] != nil && !slices.Contains(basicFiles, name) {
			return event.Fail(FileAdded, "%s is not in the manifest.", name)
		}
		if listed && name != entriesFile {
			if err := v.files.compare(name, want); err != nil {
				return err
			}
		}
	}
	v.report.Pass("files", "The files beside the entries are those that the manifest lists.")
	return v.readAuthority()
}

func (v *verifier) checkCheckpoints() error {
	signed, err := v.files.read(checkpointFile)
	if err != nil {
		return err
	}
	if v.head, err = v.open(checkpointFile, signed); err != nil {
		return err
	}
	if v.Since != nil {
		earlier, err := v.open("The earlier checkpoint", v.Since)
		if err != nil {
			return err
		}
		v.earlier = &earlier
	}
	v.report.Pass("checkpoint", "A trusted key signed the ledger %.100q at %d entries.", v.head.Origin, v.head.Size)
	return nil
}

func (v *verifier) open(name string, signed []byte) (ledger.Checkpoint, error) {
	checkpoint, err := ledger.OpenCheckpoint(signed, v.Keys.For(keyring.Checkpoint).Public()...)
	switch {
	case errors.Is(err, ledger.ErrUnknownKey):
		return checkpoint, event.Fail(event.UnknownKey, "%s: %v.", name, err)
	case err != nil:
		return checkpoint, event.Fail(event.SignatureInvalid, "%s: %v.", name, err)
	}
	return checkpoint, nil
}

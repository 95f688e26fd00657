package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/witness"
)

// The codes of a bundle that a witness does not bear out.
const (
	NotWitnessed        = "not_witnessed"
	WitnessContradicted = "witness_contradicted"
)

const cosignaturesFile = "cosignatures.json" // from version 2 on, when there are any

// Cosignature is a checkpoint that a witness has cosigned. It may be older or newer than the bundle's.
type Cosignature struct {
	Checkpoint  string        `json:"checkpoint"`
	Consistency []ledger.Hash `json:"consistency"` // from the smaller of the two trees to the larger
}

func (w *Writer) writeCosignatures() error {
	if len(w.cosignatures) == 0 {
		return nil
	}
	file, err := canon.Marshal(w.cosignatures)
	if err != nil {
		return err
	}
	return w.write(cosignaturesFile, bytes.NewReader(file))
}

func (v *verifier) checkWitnesses() error {
	if len(v.Witnesses) == 0 {
		v.report.Omit("witness", "No witness's key was given, so no outsider vouches for this history, or for when it was fixed.")
		return nil
	}
	var carried []Cosignature
	if v.files[cosignaturesFile] != nil {
		file, err := v.files.read(cosignaturesFile)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(file, &carried); err != nil {
			return event.Fail(event.SchemaInvalid, "%s: %s", cosignaturesFile, canon.Explain(err).Message)
		}
	}
	for _, key := range v.Witnesses {
		if err := v.checkWitness(key, carried); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) checkWitness(key witness.Key, carried []Cosignature) error {
	for _, c := range carried {
		seen, err := key.Open([]byte(c.Checkpoint))
		switch {
		case errors.Is(err, witness.ErrNotCosigned):
		case err != nil:
			return event.Fail(event.SignatureInvalid, "%s, for the witness %.100q: %.200v.", cosignaturesFile, key.Name(), err)
		default:
			return v.compareWitnessed(key.Name(), seen, c.Consistency)
		}
	}
	return event.Fail(NotWitnessed, "The bundle has no cosignature by that key of the witness %.100q.", key.Name())
}

func (v *verifier) compareWitnessed(name string, seen witness.Cosigned, proof []ledger.Hash) error {
	if seen.Origin != v.head.Origin {
		return event.Fail(NotWitnessed, "The witness %.100q cosigned the ledger %.100q, which is not the bundle's.", name, seen.Origin)
	}
	smaller, larger, when := seen.Checkpoint, v.head, seen.At.UTC().Format(time.RFC3339)
	if smaller.Size > larger.Size {
		smaller, larger = larger, smaller
	}
	if tlog.CheckTree(proof, larger.Size, larger.Root, smaller.Size, smaller.Root) != nil {
		return event.Fail(WitnessContradicted, "The bundle's ledger is not the one of %d entries that the witness %.100q cosigned at %s.", seen.Size, name, when)
	}
	fixed := fmt.Sprintf("The witness %.100q had fixed the history of %.100q up to entry %d by %s", name, seen.Origin, smaller.Size-1, when)
	// Otherwise whoever rewrote an entry could pass with any cosignature from before it.
	if v.lastIndex >= smaller.Size {
		return event.Fail(NotWitnessed, "%s, but the bundle goes on to entry %d. Export it again once the witness has caught up.", fixed, v.lastIndex)
	}
	v.report.Pass("witness", "%s. That covers every entry of the bundle.", fixed)
	return nil
}

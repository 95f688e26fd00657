// Package ledger defines entries, the Merkle tree over them and its signed checkpoints.
package ledger

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
)

// FormatVersion is the "v" of every leaf.
const FormatVersion = 1

// Source is an actor with its canonical form, made once for all the entries of a batch.
type Source struct {
	identity.Actor
	canonical jsontext.Value
}

// SourceOf prepares an actor for Seal.
func SourceOf(actor identity.Actor) Source {
	canonical := append(make([]byte, 0, 128), '{')
	for _, member := range [...][2]string{{`"id":`, actor.ID}, {`"key_id":`, actor.KeyID}, {`"type":`, actor.Type}} {
		if member[1] != "" {
			canonical, _ = jsontext.AppendQuote(append(canonical, member[0]...), member[1]) // it repairs bad UTF-8
			canonical = append(canonical, ',')
		}
	}
	return Source{actor, append(bytes.TrimSuffix(canonical, []byte(",")), '}')}
}

// Draft is an entry that lacks only its place and its time.
type Draft struct {
	Kind    Kind
	Body    []byte
	Digest  [sha256.Size]byte // of Body
	Columns Columns

	// Identity, when set, makes a second draft with the same Identity from the same
	// source a duplicate, or a conflict if its record differs.
	Identity string
	Sent     []byte // the record before it was masked, if it was: that is what must not differ
	Line     int    // where the caller sent it, for a refusal
}

const saltBytes = 16

// Seal wraps a canonical record in a salted body.
func Seal(kind Kind, source Source, record []byte) Draft {
	d := Undated(kind, source, record)
	d.Digest = sha256.Sum256(d.Body)
	return d
}

// Undated is Seal for an audit record whose timestamp Dated will set.
func Undated(kind Kind, source Source, record []byte) Draft {
	var salt [saltBytes]byte
	_, _ = rand.Read(salt[:]) // never fails
	body := make([]byte, 0, len(record)+len(source.canonical)+64)
	body = append(append(body, `{"record":`...), record...)
	body = base64.RawURLEncoding.AppendEncode(append(body, `,"salt":"`...), salt[:])
	body = append(append(append(body, `","source":`...), source.canonical...), '}')
	return Draft{Kind: kind, Body: body, Columns: ColumnsOf(kind, source.Actor, record)}
}

// Dated finishes an Undated draft, whose body it changes.
func (d Draft) Dated(at canon.Time) Draft {
	const name = `,"timestamp":"`
	stamp := bytes.LastIndex(d.Body, []byte(name)) + len(name) // no member after it holds an object
	copy(d.Body[stamp:], at.String())
	d.Digest, d.Columns.OccurredAt = sha256.Sum256(d.Body), at.Time
	return d
}

// SealValue is Seal for one of our own values.
func SealValue(kind Kind, actor identity.Actor, record any) (Draft, error) {
	canonical, err := canon.Marshal(record)
	if err != nil {
		return Draft{}, err
	}
	return Seal(kind, SourceOf(actor), canonical), nil
}

// AppendLeaf appends the draft's leaf. recordedAt is a canon.Time's String.
func (d *Draft) AppendLeaf(leaf []byte, recordedAt string) []byte {
	leaf = hex.AppendEncode(append(leaf, `{"digest":"sha256:`...), d.Digest[:])
	leaf = append(append(leaf, `","kind":"`...), d.Kind...)
	leaf = append(append(leaf, `","recorded_at":"`...), recordedAt...)
	return append(leaf, `","v":1}`...)
}

// Entry is an entry as it is stored.
type Entry struct {
	Index int64
	Leaf  jsontext.Value
	Body  jsontext.Value // nil once purged
}

// Leaf is the part of an entry that is in the tree, and outlives a purge.
type Leaf struct {
	Digest     string     `json:"digest"`
	Kind       Kind       `json:"kind"`
	RecordedAt canon.Time `json:"recorded_at"`
	Version    int        `json:"v"`
}

// ParseLeaf reads a leaf of a version that this build knows.
func ParseLeaf(raw []byte) (Leaf, error) {
	var leaf Leaf
	if err := json.Unmarshal(raw, &leaf); err != nil {
		return leaf, fmt.Errorf("read leaf: %w", err)
	}
	if leaf.Version != FormatVersion {
		return leaf, errors.New("the leaf has an unknown format version")
	}
	return leaf, nil
}

// KindOfLeaf cuts the kind out of a leaf that may be anything, more quickly than ParseLeaf.
func KindOfLeaf(leaf []byte) []byte { return textAfter(leaf, `"kind":"`) }

// TimeOfLeaf does so for recorded_at, whose bytes sort as the times do.
func TimeOfLeaf(leaf []byte) []byte { return textAfter(leaf, `"recorded_at":"`) }

func textAfter(leaf []byte, start string) []byte {
	_, rest, _ := bytes.Cut(leaf, []byte(start))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return text
}

// RecordOf returns the canonical record inside a body.
func RecordOf(body []byte) jsontext.Value { return canon.Member(body, "record") }

// Split returns the record and the source of a body.
func Split(body []byte) (record jsontext.Value, source identity.Actor) {
	for name, value := range canon.Members(body) {
		switch string(name) {
		case "record":
			record = value
		case "source":
			source.Type = canon.Text(canon.Member(value, "type"))
			source.ID = canon.Text(canon.Member(value, "id"))
			source.KeyID = canon.Text(canon.Member(value, "key_id"))
		}
	}
	return record, source
}

package bundle

import (
	"bufio"
	"io"
	"maps"
	"slices"

	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/rulecheck"
)

// authorities is the entries that a bundle may have to bring along, and which of them its ballots rely on.
type authorities struct {
	entries []ledger.Entry
	voters  map[string]bool
	grants  map[identity.Grant]bool
	last    int64 // the index of the last ballot
}

// cuts gives each entry a piece of its own, by which a verifier finds it in the tree.
func (a *authorities) cuts() (cuts []int64) {
	for _, e := range a.entries {
		cuts = append(cuts, e.Index, e.Index+1)
	}
	return cuts
}

func (a *authorities) note(e ledger.Entry) {
	if e.Body == nil || string(ledger.KindOfLeaf(e.Leaf)) != string(ledger.KindBallot) {
		return
	}
	record := ledger.RecordOf(e.Body)
	a.voters[canon.Text(canon.Member(record, "by", "id"))], a.last = true, e.Index
	for g := range canon.Elements(canon.Member(record, "voter", "grants")) {
		text := func(name string) string { return canon.Text(canon.Member(g, name)) }
		a.grants[identity.Grant{Role: text("role"), Kind: text("kind"), Value: text("value")}] = true
	}
}

// lines is the content of authorityFile. It tells nothing of people who have no ballot in the bundle.
func (a *authorities) lines() (lines []byte, err error) {
	for _, e := range a.entries {
		change, ok := authority.Read(e.Index, e.Body)
		if !ok || e.Index >= a.last || !a.grants[change.Grant] && !a.voters[change.UserID] {
			continue
		}
		if err := export.CheckBody(e); err != nil {
			return nil, err
		}
		lines = appendEntry(lines, e)
	}
	return lines, nil
}

// readAuthority starts the check of the rules with what the bundle has brought, and notes the leaves that the tree must then have.
func (v *verifier) readAuthority() error {
	var changes []authority.Change
	read := func(file io.Reader) error {
		scanner := bufio.NewScanner(file)
		scanner.Buffer(nil, maxSmallFile)
		for last := int64(-1); scanner.Scan(); {
			e, isEntry := parseEntry(scanner.Bytes())
			change, isChange := authority.Read(e.Index, e.Body)
			isChange = isChange && string(ledger.KindOfLeaf(e.Leaf)) == string(ledger.KindChange)
			if !isEntry || !isChange || e.Index <= last || export.CheckBody(e) != nil {
				return event.Fail(EntryChanged, "Line %d of %s is not a grant, a passkey or a deactivation in its place.", len(changes)+1, authorityFile)
			}
			changes, v.unproved[e.Index], last = append(changes, change), ledger.LeafHash(e.Leaf), e.Index
		}
		return scanner.Err()
	}
	v.unproved = map[int64]ledger.Hash{}
	if v.files[authorityFile] != nil {
		if err := v.files.stream(authorityFile, read); err != nil {
			return err
		}
	}
	v.rules = rulecheck.New(changes, v.Passkeys)
	return nil
}

// prove ticks off the entry of authorityFile that a piece is the leaf of, if there is one.
func (v *verifier) prove(p piece) {
	if hash, brought := v.unproved[p.start]; brought && p.width == 1 && hash == p.hash {
		delete(v.unproved, p.start)
	}
}

func (v *verifier) checkRules() error {
	if len(v.unproved) > 0 {
		return event.Fail(ProofInvalid, "Entry %d of %s is not in the ledger.", slices.Min(slices.Collect(maps.Keys(v.unproved))), authorityFile)
	}
	if v.manifest.FormatVersion == 1 {
		v.report.Omit("authority", "A bundle of format 1 brings no grants and no passkeys, so it cannot show that reviewers held their roles or signed.")
	}
	if len(v.manifest.Purges) > 0 {
		v.report.Omit("purged", "Retention has removed entries that the filter may have matched. The manifest counts them by day.")
	}
	return v.rules.Conclude(&v.report)
}

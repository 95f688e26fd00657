package people

import (
	"cmp"
	"context"
	"slices"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

var sealed = writer.DeclareSealed(writer.Sealed{Table: "people", Columns: []string{
	"id", "issuer", "subject", "name", "email", "email_verified", "username", "groups", "handles", "last_sign_in_at",
}})

// Check refuses a row that no server wrote. Whatever gives someone a right goes through it.
func Check(w *writer.Writer, row db.Person) error {
	return w.CheckSeal(sealed, row.Seal, sealedOf(row)...)
}

func sealedOf(row db.Person) []any {
	return []any{row.ID, row.Issuer, row.Subject, row.Name, row.Email, row.EmailVerified, row.Username, row.Groups, row.Handles, row.LastSignInAt}
}

// Trusted is Get for a Change that acts on what it finds.
func Trusted(ctx context.Context, tx *writer.SQLTx, id string) (identity.Person, error) {
	rows, err := tx.Q.PeopleByID(ctx, []string{id})
	if err != nil || len(rows) == 0 {
		return identity.Person{}, cmp.Or[error](err, fault.NotFound("person"))
	}
	if err := tx.CheckSeal(sealed, rows[0].Seal, sealedOf(rows[0])...); err != nil {
		return identity.Person{}, err
	}
	tx.Vouch(sealedOf(rows[0])...)
	return Of(rows[0]), nil
}

// Save keeps what the provider now says of p. They remain a maker under every name that they have had.
func Save(ctx context.Context, tx *writer.SQLTx, p identity.Person) error {
	earlier, err := tx.Q.PeopleByID(ctx, []string{p.ID})
	if err != nil {
		return err
	}
	for _, row := range earlier {
		_ = tx.CheckSeal(sealed, row.Seal, sealedOf(row)...) // a forged row is reported, and replaced; a name too many gives no right
		p.Handles = list.Union(p.Handles, row.Handles...)
	}
	p.Handles = slices.Sorted(slices.Values(p.Handles))
	return tx.Q.SavePerson(ctx, db.SavePersonParams{
		ID: p.ID, Issuer: p.Issuer, Subject: p.Subject, Name: p.Name, Email: p.Email, EmailVerified: p.EmailVerified,
		Username: p.Username, Groups: p.Groups, Handles: p.Handles, Now: tx.Now,
		Seal: new(tx.Seal(sealed, p.ID, p.Issuer, p.Subject, p.Name, p.Email, p.EmailVerified, p.Username, p.Groups, p.Handles, tx.Now)),
	})
}

package export

import "github.com/countersign-desk/countersign/internal/canon"

// Vouching says whether the record of another system's event has a signature, which it keeps only if that verified.
func Vouching(record []byte) string {
	if canon.Member(record, "signature") == nil {
		return "Not signed"
	}
	return "Signed"
}

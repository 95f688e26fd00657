package ledger

import "fmt"

// What can be wrong with the tables that the server works from.
const (
	Forged          = "forged"
	SettingsAltered = "settings_altered"
	PutBack         = "put_back"
	Deleted         = "deleted"
	Unrecorded      = "unrecorded"
)

var tamperings = map[string]string{
	Forged:          "added or altered by something other than a server",
	SettingsAltered: "a row has been added, altered, removed or put back since the last recorded change",
	PutBack:         "older than the ledger says, so it has been put back",
	Deleted:         "missing, although the ledger has it",
	Unrecorded:      "not what the ledger says",
}

// Tampering is one thing wrong with a working table. It is the record of a tamper entry.
type Tampering struct {
	Table   string `json:"table"`
	Row     string `json:"row,omitempty"`
	Problem string `json:"problem"`
}

func (t Tampering) Error() string {
	if t.Row == "" {
		return fmt.Sprintf("table %s: %s", t.Table, tamperings[t.Problem])
	}
	return fmt.Sprintf("table %s, row %q: %s", t.Table, t.Row, tamperings[t.Problem])
}

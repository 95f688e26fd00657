package ledger

// Stall is the record of a stall entry: something that we sent did not arrive.
type Stall struct {
	Destination string `json:"destination"`
	Purpose     string `json:"purpose"`
	State       string `json:"state"`
	Error       string `json:"error"`
}

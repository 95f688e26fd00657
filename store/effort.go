package store

// Effort says how long an answer may take that has to read entries one by one.
type Effort bool

// The efforts.
const (
	AtOnce   Effort = false // it reads a bounded number, and says what it left out
	Thorough Effort = true  // it may take seconds
)

package index

// ReadLimit says how long an answer may take that has to read entries one by one.
type ReadLimit bool

// The limits.
const (
	Bounded   ReadLimit = false // it reads a fixed number at most, and says what it left out
	Unbounded ReadLimit = true  // it may take seconds
)

package policy

import "github.com/countersign-desk/countersign/internal/mask"

// HasMask is mask.In.
func HasMask(text string) bool { return mask.In(text) }

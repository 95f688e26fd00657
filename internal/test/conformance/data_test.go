//go:build conformance

// Package conformance checks Countersign against published vectors and recorded agent calls.
// The data belongs to others and is not in this repository: $COUNTERSIGN_CONFORMANCE_DATA names its folder.
package conformance

import "github.com/countersign-desk/countersign/internal/test/testkit"

var dataPath, readData = testkit.DataPath, testkit.ReadData

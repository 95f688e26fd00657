// Package e2e tests the whole service from outside, over HTTP and in Chromium.
// All areas share this one package, so that it is linked once and starts one browser.
package e2e

import (
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

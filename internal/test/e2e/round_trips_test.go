package e2e

import (
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestTheGateWaitsForTheDatabaseOnlyAFewTimes(t *testing.T) {
	t.Parallel()
	got, most := testkit.CountRoundTrips(t), testkit.RoundTrips{Call: 2, Response: 2, Approval: 10}
	if got.Call == 0 || got.Call > most.Call || got.Response > most.Response || got.Approval > most.Approval {
		t.Errorf("round trips: %+v, want at most %+v", got, most)
	}
}

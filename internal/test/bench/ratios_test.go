//go:build bench

package bench

import "testing"

const (
	allowedWork  = "Allowed gate calls, 32 clients, 50 rules"
	approvalWork = "Ask, open the page, approve, claim; 32 clients"
)

// BenchmarkRatios is the headline figures. None needs the large ledger, and each takes under a minute.
func BenchmarkRatios(b *testing.B) {
	b.Run("gate", func(b *testing.B) {
		r := newRig(b)
		compare(allowedWork, r.side(r.gateClients(32)), r.opa(32).atLeast(1.2), r.inserts().atLeast(0.65))
	})
	b.Run("approvals", func(b *testing.B) {
		r := newRig(b)
		compare(approvalWork, r.side(r.approvalClients(32)), r.dbos(32).atLeast(2), r.inserts().atLeast(0.02))
	})
	b.Run("airline", func(b *testing.B) { comparePairs(b, airlineReads(b), "", 2) })
	b.Run("source", func(b *testing.B) { comparePairs(b, sourceReads(b, 20_000), "", 2) })
	b.Run("trips", benchmarkRoundTrips)
	b.Run("replicas", benchmarkReplicas)
	b.Run("fairness", benchmarkFairness)
	b.Run("starter", benchmarkStarter)
	b.Run("facts", benchmarkFacts)
	b.Run("disk", benchmarkDisk)
	b.Run("single", func(b *testing.B) {
		r := newRig(b)
		compare("Single records, 32 clients", r.side(r.recordClients(32, 1)), r.inserts().atLeast(0.7))
	})
	b.Run("batches", func(b *testing.B) {
		r := newRig(b)
		compare("Batches of 500, 4 clients", r.side(r.recordClients(4, 500)), r.copies().atLeast(0.4))
	})
	b.Run("wake", benchmarkWake)
	b.Run("hook", benchmarkHook)
	b.Run("trace", benchmarkGraph)
}

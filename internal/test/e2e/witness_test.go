package e2e

import (
	"fmt"
	"html"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cosignature "github.com/transparency-dev/formats/note"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/test/testkit"
	"github.com/countersign-desk/countersign/internal/test/witnesstest"
	"github.com/countersign-desk/countersign/store/witnesses"
)

func TestWitnessRefusesARewrittenHistory(t *testing.T) {
	t.Parallel()
	witnesstest.Play(t, witnesstest.Start(t, "witness.example").Peer)
}

func TestWitnessThatIsDownHoldsNothingUp(t *testing.T) {
	t.Parallel()
	private, public, err := cosignature.GenerateMLDSAKey("up.example")
	testkit.Check(t, err)
	up, down := witnesstest.StartWith(t, private, public), witnesstest.Start(t, "down.example")
	var asked atomic.Int64
	down.Instead(func(_ http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		<-r.Context().Done()
	})
	s := witnesstest.Serve(t, up.Peer, down.Peer)
	s.Introduce(up.Peer)
	s.Introduce(down.Peer)
	s.Replica()

	testkit.Eventually(t, "the witness is asked", func() bool { return asked.Load() > 0 })
	const calls = 40
	agent := s.Agent("support")
	for i := range calls {
		agent.Ask("s", "refund", fmt.Sprintf(`{"n":%d}`, i))
	}
	if asked.Load() > calls/4 {
		t.Errorf("%d calls led to %d requests to the witness", calls, asked.Load())
	}
	s.Await(down.Peer, witnesses.Unreachable, "does not answer")
	s.Await(up.Peer, witnesses.Cosigning, "")
	file, keys := testkit.TempFile(t, s.Log.Export("bundle")), s.Log.Save("/v1/keys")
	if result := testkit.Exec(t, "verify", file, "--keys", keys, "--witness", up.Key); result.Status != 0 {
		t.Errorf("%+v", result)
	}
	result := testkit.Exec(t, "verify", file, "--keys", keys, "--witness", up.Key, "--witness", down.Key)
	if result.Status != 1 || !strings.Contains(result.Stdout, "not_witnessed") {
		t.Errorf("%+v", result)
	}

	const entries = "kind = 'witness' AND channel = 'down.example'"
	if n := gateCount(t, s.Server, entries); n != 0 {
		t.Errorf("a short outage made %d entries", n)
	}
	down.Instead(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	s.Await(down.Peer, witnesses.Unreachable, "503")
	s.Advance(15 * time.Minute)
	s.Await(down.Peer, witnesses.Silent, "503")
	s.AwaitAlert("the witness cannot answer now")
	down.Instead(nil)
	s.Await(down.Peer, witnesses.Cosigning, "")
	if n := gateCount(t, s.Server, entries); n != 2 {
		t.Errorf("two servers recorded the silence and its end in %d entries", n)
	}
	wantCounts(t, string(s.Log.Export("csv", "kind", "witness", "channel", "down.example")),
		map[string]int{"\r\n": 3, `"silent","down.example: the witness cannot answer now`: 1, `"cosigning","down.example"`: 1})
	officer := s.SignIn("compliance")
	list := shown(t, officer.Get("/compliance").WantWords("2 changes of state"), `/compliance/records\?channel=down.example[^"]*`)
	officer.Get(html.UnescapeString(list)).WantWords("2 entries", "Silent Witness down.example the witness cannot answer now", "Cosigning Witness down.example")
	ledgerWantSound(t, s.Server)
}

func TestWitnessesAreSetByFlagAndRecorded(t *testing.T) {
	t.Parallel()
	w := witnesstest.Start(t, "witness.example")
	s := witnesstest.Serve(t, w.Peer)
	s.Introduce(w.Peer)
	s.Restart(func(c *app.Config) { c.Witnesses = nil })
	s.SignIn("compliance").Get("/compliance").WantWords("No outsider cosigns")

	s.Spawn("--witness", w.Flag()).Await(`(key=countersign/\S+)`)
	s.Await(w.Peer, witnesses.Cosigning, "")
	if n := gateCount(t, s.Server, "kind = 'change' AND position('witnesses_set' IN body) > 0"); n != 3 {
		t.Errorf("adding, removing and adding a witness made %d entries", n)
	}
}

package testkit

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

// The system gives outgoing connections ports above these, so none can take a server's while that restarts.
const firstPort, ports = 20_000, 12_000

var (
	portOffset = rand.Int64N(ports) //nolint:gosec // only keeps test processes apart
	portsTried atomic.Int64
)

// FreeAddress returns a loopback host:port on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for attempt := 1; ; attempt++ {
		address := fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTried.Add(1))%ports)
		listener, err := net.Listen("tcp", address)
		if err == nil {
			Check(t, listener.Close())
			return address
		}
		if attempt == 100 {
			t.Fatal(err)
		}
	}
}

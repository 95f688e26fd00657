package limit

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestATotalIsNeverUnderAndHardlyOver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const window = time.Hour
		var total Total
		var cents []int
		var times []time.Time
		now := time.Unix(1_800_000_000, 0)
		sum := func(within time.Duration) Amount {
			all := 0
			for i, at := range times {
				if now.Sub(at) < within {
					all += cents[i]
				}
			}
			return Amount(fmt.Sprintf("%d.%02d", all/100, all%100))
		}
		longest := rapid.SampledFrom([]int{1, 20, 2000}).Draw(t, "longest pause")
		for range rapid.SampledFrom([]int{10, 400}).Draw(t, "amounts") {
			now = now.Add(time.Duration(rapid.IntRange(0, longest).Draw(t, "pause")) * time.Second)
			n := rapid.IntRange(0, 999).Draw(t, "cents")
			total, cents, times = total.Add(Amount(fmt.Sprintf("%d.%02d", n/100, n%100)), window, now), append(cents, n), append(times, now)
			slack := window / slots
			if len(times) <= exactEntries {
				slack = 0
			}
			if sum(window).Exceeds(total.Sum) || total.Sum.Exceeds(sum(window+slack)) || len(total.Entries) > exactEntries+slots+1 {
				t.Fatalf("%s in %d entries, where the window holds %s", total.Sum, len(total.Entries), sum(window))
			}
		}
		if left := total.Within(window, now.Add(window)); left.Sum.String() != "0" {
			t.Fatalf("%s is left", left.Sum)
		}
	})
}

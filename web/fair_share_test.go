package web

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/audit"
)

// placesTaken has a caller enter lanes until it is refused, and returns how often it got in.
func placesTaken(t *testing.T, all lanes, caller string, size int64) (places []place) {
	for {
		p, _, err := all.enter(t.Context(), caller, size, 0)
		if err != nil {
			return places
		}
		places = append(places, p)
	}
}

func TestStalledUploadsLeaveRoomForOthers(t *testing.T) {
	for _, size := range []int64{smallBody + 1, mediumBody, audit.MaxRecordBytes, audit.MaxBatchBytes} {
		a := newAdmission()
		for _, caller := range []string{"stalls", "quiet"} {
			if len(placesTaken(t, a.arriving, caller, size)) == 0 {
				t.Errorf("%s finds no room for %d bytes", caller, size)
			}
		}
	}
}

func TestACallerHasAsMuchUnderWayAsItsBodiesAreCheap(t *testing.T) {
	for _, c := range []struct {
		cost           time.Duration
		alone, company int
	}{
		{100 * time.Microsecond, 1280, 80},
		{time.Millisecond, 128, 8},
		{50 * time.Millisecond, 4, 3},
	} {
		for other, want := range map[string]int{"busy": c.alone, "": c.alone, "quiet": c.company} {
			a := newAdmission()
			a.processors = 4
			a.company.note(other)
			a.company.note("busy")
			a.working[0].shareOf("busy").cost.mean.Store(int64(c.cost))
			if got := len(placesTaken(t, a.working, "busy", 100)); got != want {
				t.Errorf("at %s each, after a call by %q: %d at once, want %d", c.cost, other, got, want)
			}
			if len(placesTaken(t, a.working, "quiet", 100)) == 0 {
				t.Errorf("at %s each, another caller must wait", c.cost)
			}
		}
	}
}

func TestCostCountsWorkAndNotWaiting(t *testing.T) {
	const spell = 20 * time.Millisecond
	var waits, works cost
	end := waits.sample()
	time.Sleep(spell)
	end()
	end = works.sample()
	for start := threadTime(); threadTime()-start < int64(spell); {
		runtime.Gosched()
	}
	end()
	if waits.estimate() >= presumedCost || works.estimate() < spell {
		t.Errorf("waiting costs %s, and working %s", waits.estimate(), works.estimate())
	}
}

func TestWhoHoldsLeastGoesNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := lanes{newLane(10, 10, func(*share, int64, int64) bool { return true })}
		held, admitted := placesTaken(t, all, "busy", 5), make(chan string, 4)
		for _, caller := range []string{"busy", "busy", "busy", "quiet"} {
			go func() {
				if _, _, err := all.enter(t.Context(), caller, 5, time.Second); err == nil {
					admitted <- caller
				}
			}()
			synctest.Wait()
		}
		for i, want := range []string{"quiet", "busy"} {
			held[i].leave()
			if got := <-admitted; got != want {
				t.Errorf("%s went before %s", got, want)
			}
		}
	})
}

func TestALaneNeverOverfillsAndEndsEmpty(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		type visit struct{ Caller, Size, Arrives, Stays, Patience uint8 }
		visits := rapid.SliceOf(rapid.Make[visit]()).Draw(rt, "visits")
		l := newLane(math.MaxInt64, 300, leavesHalf)
		var inside, overfilled, starved atomic.Int64
		synctest.Test(t, func(t *testing.T) {
			var visitors sync.WaitGroup
			for _, v := range visits {
				visitors.Go(func() {
					time.Sleep(time.Duration(v.Arrives))
					patience := time.Duration(v.Patience)
					if v.Patience%2 == 0 {
						patience = time.Hour
					}
					p, _, err := lanes{l}.enter(t.Context(), fmt.Sprint(v.Caller%3), int64(v.Size), patience)
					if err != nil {
						starved.Add(int64(patience / time.Hour))
						return
					}
					overfilled.Add(max(inside.Add(p.size)-l.room, 0))
					time.Sleep(time.Duration(v.Stays))
					inside.Add(-p.size)
					p.leave()
				})
			}
			visitors.Wait()
		})
		if overfilled.Load() > 0 || starved.Load() > 0 || l.used != 0 || len(l.waiting) != 0 {
			rt.Fatalf("%d bytes too many, %d never let in; %d bytes and %d callers left", overfilled.Load(), starved.Load(), l.used, len(l.waiting))
		}
	})
}

package tally

import (
	"testing"
	"time"
)

func TestARecordIsCountedInEveryWindowThatCanShowIt(t *testing.T) {
	for now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC); now.Day() == 1; now = now.Add(479 * time.Minute) {
		for at := now.Add(2 * time.Hour); now.Sub(at) < 100*24*time.Hour; at = at.Add(-47 * time.Minute) {
			bucket, finest := BucketOf(at, now)
			if finest.Start(bucket) != finest.Start(at) {
				t.Fatalf("%s is counted at %s", at, bucket)
			}
			for _, window := range Windows {
				if window.Grain < finest && !at.Before(window.Period(now).From) {
					t.Fatalf("at %s, %s is missing from %s", now, at, window.Label)
				}
			}
		}
	}
}

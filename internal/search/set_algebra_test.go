package search

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSetsAgreeWithLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.Int64Range(0, 300)
		a, b := rapid.SliceOf(number).Draw(t, "a"), rapid.SliceOf(number).Draw(t, "b")
		from, to := number.Draw(t, "from")-10, number.Draw(t, "to")
		x, y, bitmap := SetOf(a...), SetOf(b...), make([]byte, 16)
		for _, n := range b {
			if n/128 == 1 {
				bitmap[n%128/8] |= 1 << (n % 8)
			}
		}
		in := slices.Contains[[]int64]
		for name, c := range map[string]struct {
			got Set
			has func(int64) bool
		}{
			"or":      {x.Or(y), func(n int64) bool { return in(a, n) || in(b, n) }},
			"and":     {x.And(y), func(n int64) bool { return in(a, n) && in(b, n) }},
			"without": {x.Without(y), func(n int64) bool { return in(a, n) && !in(b, n) }},
			"between": {x.Between(from, to), func(n int64) bool { return in(a, n) && from <= n && n < to }},
			"block":   {AppendBlock(SetOf(a...), 1, bitmap), func(n int64) bool { return in(a, n) || in(b, n) && n/128 == 1 }},
			"itself":  {x, func(n int64) bool { return in(a, n) }},
		} {
			var want []int64
			for n := int64(300); n >= 0; n-- {
				if c.has(n) {
					want = append(want, n)
				}
			}
			got := slices.Concat(slices.Collect(c.got.Chunks(true, 1, 4))...)
			if !slices.Equal(got, want) || !slices.Equal(c.got.First(true, 3), want[:min(3, len(want))]) {
				t.Fatalf("%s gives %v, want %v", name, got, want)
			}
		}
	})
}

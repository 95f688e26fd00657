package fact

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func answer(s Set, action, name string, items ...Item) Set {
	return s.Answered(Response{ActionID: action, Origin: Origin{Tool: "get"}, Items: map[string][]Item{name: items}}, noon)
}

func TestALongSearchDoesNotPushOutTheOrder(t *testing.T) {
	s := answer(Set{}.Called("a", []Call{{Name: "order", Tool: "get"}}), "a", "order", Item{"7", []byte("1")})
	var flights []Item
	for i := range 5000 {
		flights = append(flights, Item{fmt.Sprint(i), []byte(`"` + strings.Repeat("x", 500) + `"`)})
	}
	s = answer(s.Called("b", []Call{{Name: "flight", Tool: "get"}}), "b", "flight", flights...)
	_, order := s.Find("order", "7", 0, noon)
	_, first := s.Find("flight", "0", 0, noon)
	_, last := s.Find("flight", "4999", 0, noon)
	if order != "" || last != "" || !strings.Contains(first, "no longer kept") || s.overflows() {
		t.Fatalf("got %q, %q and %q", order, first, last)
	}
}

func TestAKnownFactIsTheLatestAndNothingLaterIsInDoubt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Set
		var keys []string // of each call
		answered, good, latest := map[int]bool{}, map[int]bool{}, map[string]int{}
		for range rapid.IntRange(1, 200).Draw(t, "steps") {
			earlier := s
			before, _ := json.Marshal(earlier)
			if len(keys) == 0 || rapid.Bool().Draw(t, "calls") {
				key := rapid.SampledFrom([]string{"7", "8"}).Draw(t, "key")
				s, keys = s.Called(fmt.Sprint(len(keys)), []Call{{Name: "order", Tool: "get", All: true, Keys: []string{key}}}), append(keys, key)
			} else if i := len(keys) - 1 - rapid.IntRange(0, len(keys)-1).Draw(t, "call"); rapid.Bool().Draw(t, "fails") {
				s, answered[i] = answer(s, fmt.Sprint(i), "another"), true
			} else {
				if !answered[i] && s.Awaits(fmt.Sprint(i)) {
					good[i], latest[keys[i]] = true, i
				}
				s, answered[i] = answer(s, fmt.Sprint(i), "order", Item{keys[i], fmt.Append(nil, i)}), true
			}
			if after, _ := json.Marshal(earlier); string(after) != string(before) || len(s.Calls) > maxCalls {
				t.Fatal("the earlier set has changed, or this one is unbounded")
			}
			for key, from := range latest {
				f, unknown := s.Find("order", key, 0, noon)
				for later := from + 1; unknown == "" && later < len(keys); later++ {
					if keys[later] == key && !good[later] {
						t.Fatalf("order %s is known, though call %d had no good response", key, later)
					}
				}
				if unknown == "" && string(f.Value) != fmt.Sprint(from) || unknown != "" && from == len(keys)-1 && !s.Lost("order") {
					t.Fatalf("order %s is %s (%s), want %d", key, f.Value, unknown, from)
				}
			}
		}
	})
}

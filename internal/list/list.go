// Package list has what slices lacks.
package list

import "slices"

// Union returns have with those of more that it lacks. It never writes into have.
func Union[T comparable](have []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(have, item) {
			have = append(slices.Clip(have), item)
		}
	}
	return have
}

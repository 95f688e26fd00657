package search

import (
	"encoding/binary"
	"iter"
	"slices"
)

// These take sets of any lengths, and change none of them.

// SetOf returns the set of numbers.
func SetOf(numbers ...int64) (s Set) {
	for _, n := range numbers {
		s = s.grown(int(n/64) + 1)
		s.Add(int(n))
	}
	return s
}

func (s Set) grown(words int) Set { return append(s, make(Set, max(words-len(s), 0))...) }

// Or returns what is in either set.
func (s Set) Or(other Set) Set {
	s = slices.Clone(s).grown(len(other))
	for i, word := range other {
		s[i] |= word
	}
	return s
}

// And returns what is in both sets.
func (s Set) And(other Set) Set {
	s = slices.Clone(s[:min(len(s), len(other))])
	s.Intersect(other)
	return s
}

// Without returns what is in s alone.
func (s Set) Without(other Set) Set {
	s = slices.Clone(s)
	for i := range min(len(s), len(other)) {
		s[i] &^= other[i]
	}
	return s
}

// Between returns the members from from up to, but not including, to.
func (s Set) Between(from, to int64) Set {
	s = slices.Clone(s)
	below := func(n int64) uint64 { return 1<<min(max(n, 0), 64) - 1 }
	for i := range s {
		first := int64(i) * 64
		s[i] &= below(to-first) &^ below(from-first)
	}
	return s
}

// Chunks yields the members in the order of All: size of them, and then twice as many each time, up to most.
func (s Set) Chunks(backward bool, size, most int) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		var chunk []int64
		for n := range s.All(backward) {
			if chunk = append(chunk, int64(n)); len(chunk) >= size {
				if !yield(chunk) {
					return
				}
				chunk, size = nil, min(2*size, most)
			}
		}
		if len(chunk) > 0 {
			yield(chunk)
		}
	}
}

// First returns the first n members in the order of All.
func (s Set) First(backward bool, n int) []int64 {
	for chunk := range s.Chunks(backward, n, n) {
		return chunk
	}
	return nil
}

// AppendBlock adds the members of one of a row of equally long bitmaps, whose bits
// are in the order of PostgreSQL's set_bit. As append does, it may reuse s.
func AppendBlock(s Set, block int64, bitmap []byte) Set {
	words := len(bitmap) / 8
	first := int(block) * words
	s = s.grown(first + words)
	for i := range words {
		s[first+i] |= binary.LittleEndian.Uint64(bitmap[8*i:])
	}
	return s
}

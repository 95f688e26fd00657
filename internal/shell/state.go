package shell

import (
	"maps"
	"slices"
)

// state is what is known at one point of a script. It is never changed in place; nil is a point
// that is not reached.
type state struct {
	folders   []string // the script is in one of these
	variables map[string]word
}

// outcome is the state after a command that succeeded, and after one that failed.
type outcome struct{ ok, failed *state }

func either(s *state) outcome { return outcome{s, s} }

func (o outcome) any() *state { return merge(o.ok, o.failed) }

func (s *state) with(name string, value word) *state {
	if len(s.variables) >= maxVariables {
		s = s.forget()
	}
	next := *s
	next.variables = make(map[string]word, len(s.variables)+1)
	maps.Copy(next.variables, s.variables)
	next.variables[name] = value
	return &next
}

func (s *state) in(folders []string) *state {
	next := *s
	slices.Sort(folders)
	if next.folders = slices.Compact(folders); len(next.folders) > maxFolders {
		next.folders = []string{Unknown}
	}
	return &next
}

// forget drops the values that the script has given to variables.
func (s *state) forget() *state {
	next := &state{folders: s.folders, variables: map[string]word{}}
	for _, name := range []string{"HOME", "TMPDIR", "PWD"} { // these have a value unless they are listed
		if _, set := s.variables[name]; set {
			next.variables[name] = unknownWord
		}
	}
	return next
}

// child returns the state in which another shell starts. Which variables were exported is not followed.
func (s *state) child() *state { return merge(s, &state{folders: s.folders}) }

// merge returns what is known where two ways through a script meet.
func merge(a, b *state) *state {
	if a == nil || a == b {
		return b
	}
	if b == nil {
		return a
	}
	merged := a.in(slices.Concat(a.folders, b.folders))
	merged.variables = map[string]word{}
	for _, s := range []*state{a, b} {
		for name, value := range s.variables {
			one, inA := a.variables[name]
			other, inB := b.variables[name]
			if !inA || !inB || one != other {
				value = unknownWord
			}
			merged.variables[name] = value
		}
	}
	if len(merged.variables) > maxVariables {
		return merged.forget()
	}
	return merged
}

func (s *state) equal(other *state) bool {
	return slices.Equal(s.folders, other.folders) && maps.Equal(s.variables, other.variables)
}

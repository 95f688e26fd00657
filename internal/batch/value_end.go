package batch

// valueEnd finds where a JSON value ends by its brackets and quotes alone. It
// is exact for valid JSON. Broken JSON ends at the first line break that
// valid JSON could not have there.
type valueEnd struct {
	inArray  bool
	byLines  bool // a { at the margin always starts another value
	doubtful bool // one was taken for a part of this one
	previous byte // the last of the chunk before
	depth    int
	inString bool
	escaped  bool
	newLine  bool // only space has followed a line break
	last     byte // the last byte outside strings that was not space
}

// find takes one or more further bytes, and returns how many belong to the value and whether that is all.
func (v *valueEnd) find(chunk []byte) (n int, done bool) {
	for i := 0; i < len(chunk); i++ {
		if v.depth > 0 && !v.escaped {
			i += v.passOver(chunk[i : len(chunk)-1])
		}
		switch c := chunk[i]; {
		case c == '\n' && (v.inString || v.depth == 0):
			return i, true
		case v.escaped:
			v.escaped = false
		case v.inString:
			v.escaped, v.inString = c == '\\', c != '"'
		case isSpace(c):
			v.newLine = v.newLine || c == '\n'
		case c == '{' && v.newLine && v.last != '[' && v.last != ',' && v.last != ':':
			return i, true
		case c == '{' && v.newLine && v.atMargin(chunk, i):
			if v.byLines {
				return i, true
			}
			v.doubtful = true
			v.mark(c)
		case v.depth == 0 && v.inArray && (c == ',' || c == ']'):
			return i, true
		default:
			if v.mark(c) {
				return i + 1, true
			}
		}
	}
	v.previous = chunk[len(chunk)-1]
	return len(chunk), false
}

func (v *valueEnd) atMargin(chunk []byte, i int) bool {
	return i == 0 && v.previous == '\n' || i > 0 && chunk[i-1] == '\n'
}

// mark notes a byte outside strings, and reports whether it closes the value.
func (v *valueEnd) mark(c byte) bool {
	// What does not start with a bracket is no record: it runs to the end of its line.
	bracketed := v.depth > 0 || v.last == 0
	v.last, v.newLine, v.inString = c, false, c == '"'
	switch {
	case bracketed && (c == '{' || c == '['):
		v.depth++
	case v.depth > 0 && (c == '}' || c == ']'):
		v.depth--
		return v.depth == 0
	}
	return false
}

const quote, notable = 1, 2

var classes = [256]uint8{'"': quote, '\\': notable, '\n': notable, '{': notable, '}': notable, '[': notable, ']': notable}

// passOver takes the bytes before the next notable one. Of those only the number of quotes
// and the last matter, which spares a branch for each string.
func (v *valueEnd) passOver(chunk []byte) (n int) {
	var quotes uint8
	for ; n < len(chunk) && classes[chunk[n]] != notable; n++ {
		quotes ^= classes[chunk[n]]
	}
	v.inString = v.inString != (quotes == quote)
	last := n - 1
	for last >= 0 && isSpace(chunk[last]) {
		last--
	}
	if last >= 0 {
		if v.last, v.newLine = chunk[last], false; v.inString {
			v.last = '"'
		}
	}
	return n
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

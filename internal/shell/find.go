package shell

import (
	"slices"
	"strings"
)

var (
	findValues = setOf(`-name -iname -path -ipath -regex -iregex -wholename -lname -type -maxdepth -mindepth -newer -newermt -mtime -mmin
		-atime -ctime -size -perm -user -group -printf`)
	findRuns   = setOf("-exec -execdir -ok -okdir")
	findWrites = setOf("-fprint -fprint0 -fprintf -fls")
)

// find has a grammar of its own. What it finds is a wildcard under each of its roots.
func (r *reader) find(args []word, s *state) {
	var roots []word
	follows := false
	for ; len(args) > 0 && slices.Contains([]string{"-H", "-L", "-P", "-E", "-x"}, args[0].text); args = args[1:] {
		follows = follows || args[0].text == "-L"
	}
	for ; len(args) > 0 && !strings.HasPrefix(args[0].text, "-") && args[0].text != "(" && args[0].text != "!"; args = args[1:] {
		roots = append(roots, args[0])
		if strings.HasPrefix(args[0].text, Unknown) || args[0].loose {
			r.does(UnknownArgument)
		}
	}
	found := findings(roots, args)
	if follows || slices.Contains(texts(args), "-follow") || slices.Contains(texts(args), "-files0-from") {
		found = append(found, unknownWord)
	}
	for i := 0; i < len(args) && r.spend(len(found)*bytesPerWork); i++ {
		switch action := args[i].text; {
		case findValues[action] && i+1 < len(args):
			i++
			r.take(roleText, args[i], s)
		case findWrites[action] && i+1 < len(args):
			i++
			r.file(args[i], writes, s)
		case action == "-delete":
			for _, item := range found {
				r.file(item, deletes, s)
			}
		case findRuns[action]:
			start := i + 1
			for i++; i < len(args) && args[i].text != ";" && (args[i].text != "+" || args[i-1].text != "{}"); {
				i++
			}
			for _, item := range found {
				if r.spend((i - start) * bytesPerWork) {
					r.run(fillIn(args[start:i], "{}", item), s)
				}
			}
			if strings.HasSuffix(action, "dir") {
				r.does(UnknownArgument)
			}
		case !args[i].fixed():
			r.does(UnknownArgument)
		}
	}
	r.output = unknownWord
	prints := func(w word) bool { return findRuns[w.text] || w.text == "-printf" || w.text == "-ls" }
	if len(found) == 1 && !slices.ContainsFunc(args, prints) {
		r.output = found[0]
	}
}

func findings(roots, expression []word) (found []word) {
	name := "*"
	for i, w := range expression {
		negated := i > 0 && slices.Contains([]string{"!", "-not", "("}, expression[i-1].text)
		if w.text == "-o" || w.text == "-or" || w.text == "," {
			name = "*"
			break
		}
		if name == "*" && (findRuns[w.text] || w.text == "-delete" || strings.HasPrefix(w.text, "-print") || w.text == "(") {
			break // a later test does not narrow this action
		}
		if (w.text == "-name" || w.text == "-iname") && i+1 < len(expression) && !negated {
			name = expression[i+1].text
		}
	}
	if len(roots) == 0 {
		roots = []word{{text: "."}}
	}
	for _, root := range roots {
		if root.pattern == "" {
			root.pattern = escapeWildcards(root.text)
		}
		found = append(found, word{text: root.text + "/**/" + name, pattern: root.pattern + "/**/" + name})
	}
	return found
}

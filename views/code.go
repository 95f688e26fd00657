package views

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/countersign-desk/countersign/internal/mask"
)

// Past these sizes a text is shown whole but plain: markup would cost far more than the text.
const (
	maxCodeLines = 5000
	maxSQLBytes  = 50_000
)

// codeLine is a line of a diff or of a file.
type codeLine struct {
	sign     byte // '+', '-', ' ', or '@' for a heading
	text     string
	from, to int // the part of text that changed, if it is one part
}

func linesOf(text string, sign byte) (lines []codeLine) {
	if strings.Count(text, "\n") > maxCodeLines {
		return []codeLine{{sign: sign, text: text}}
	}
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, codeLine{sign: sign, text: line})
	}
	return lines
}

var hunkStart = regexp.MustCompile(`^@@ -(\d+),`)

// wholeDiff returns every line of both texts, with none folded away.
func wholeDiff(before, after string) (lines []codeLine) {
	old := linesOf(before, ' ')
	switch {
	case before == "" && after != "":
		return linesOf(after, '+')
	case after == "" && before != "":
		return linesOf(before, '-')
	case strings.Count(before, "\n")+strings.Count(after, "\n") > maxCodeLines:
		return append(linesOf(before, '-'), linesOf(after, '+')...)
	}
	const headingLines = 3
	hunks := strings.Split(string(diff.Diff("", []byte(before+"\n"), "", []byte(after+"\n"))), "\n")
	next := 0 // in old
	for _, line := range hunks[min(headingLines, len(hunks)-1) : len(hunks)-1] {
		if start := hunkStart.FindStringSubmatch(line); start != nil {
			first, _ := strconv.Atoi(start[1])
			lines, next = append(lines, old[next:max(next, first-1)]...), max(next, first-1)
			continue
		}
		if lines = append(lines, codeLine{sign: line[0], text: line[1:]}); line[0] != '+' {
			next++
		}
	}
	return markChanges(append(lines, old[next:]...))
}

// markChanges finds the part that differs where some lines are replaced by as many others.
func markChanges(lines []codeLine) []codeLine {
	run := func(from int, sign byte) (n int) {
		for from+n < len(lines) && lines[from+n].sign == sign {
			n++
		}
		return n
	}
	for i := 0; i < len(lines); i++ {
		removed := run(i, '-')
		if removed > 0 && run(i+removed, '+') == removed {
			for j := i; j < i+removed; j++ {
				markChange(&lines[j], &lines[j+removed])
			}
		}
		i += max(removed-1, 0)
	}
	return lines
}

func markChange(a, b *codeLine) {
	if mask.In(a.text) || mask.In(b.text) || HasHidden(a.text) || HasHidden(b.text) {
		return // a cut could fall inside a mask or inside padding
	}
	shorter, start, end := min(len(a.text), len(b.text)), 0, 0
	for start < shorter && a.text[start] == b.text[start] {
		start++
	}
	for start > 0 && (start < len(a.text) && !utf8.RuneStart(a.text[start]) || isWordByte(a.text[start-1])) {
		start--
	}
	for end < shorter-start && a.text[len(a.text)-1-end] == b.text[len(b.text)-1-end] {
		end++
	}
	for end > 0 && isWordByte(a.text[len(a.text)-end]) {
		end--
	}
	if strings.TrimSpace(a.text[:start]+a.text[len(a.text)-end:]) != "" {
		a.from, a.to, b.from, b.to = start, len(a.text)-end, start, len(b.text)-end
	}
}

func isWordByte(c byte) bool {
	return c >= utf8.RuneSelf || c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// patchLines reads a patch as a tool takes it. Each line keeps all but its sign.
func patchLines(patch string) []codeLine {
	lines := linesOf(strings.TrimSuffix(patch, "\n"), '@')
	for i, line := range lines {
		heading := strings.HasPrefix(line.text, "--- ") && i+1 < len(lines) && strings.HasPrefix(lines[i+1].text, "+++ ") ||
			strings.HasPrefix(line.text, "+++ ") && i > 0 && lines[i-1].sign == '@' && strings.HasPrefix(lines[i-1].text, "--- ")
		if line.text != "" && strings.IndexByte("+- ", line.text[0]) >= 0 && !heading && len(lines) > 1 {
			lines[i] = codeLine{sign: line.text[0], text: line.text[1:]}
		}
	}
	return markChanges(lines)
}

// lineCounts sums a diff up: "+3 −1".
func lineCounts(lines []codeLine) string {
	count := map[byte]int{}
	for _, line := range lines {
		count[line.sign] += 1 + strings.Count(line.text, "\n")
	}
	return "+" + Count(count['+']) + " −" + Count(count['-'])
}

// sqlStatement is the tokens up to a semicolon.
type sqlStatement struct {
	tokens []stretch
	note   string
}

var (
	sqlWord     = regexp.MustCompile(mask.Pattern.String() + `|'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*[\s\S]*?\*/|[\pL\d_]+|[;()]`)
	sqlKeywords = strings.Fields(`select from where and or not in is null like as on join left right inner outer group order by having limit
		union all distinct with insert into values update set delete returning create alter drop truncate table index view schema
		database column add grant revoke to cascade begin commit rollback if exists case when then else end between using`)
)

// sqlStatements cuts SQL up for reading. It knows no dialect, so its notes can only add to a reviewer's doubts.
func sqlStatements(sql string) []sqlStatement {
	if len(sql) > maxSQLBytes {
		return []sqlStatement{{tokens: []stretch{{text: sql}}}}
	}
	var statements []sqlStatement
	var tokens []stretch
	var keywords []string // outside brackets
	plainFrom, depth := 0, 0
	flush := func(to int) {
		if plainFrom < to {
			tokens = append(tokens, stretch{text: sql[plainFrom:to]})
		}
		plainFrom = to
	}
	for _, at := range sqlWord.FindAllStringIndex(sql, -1) {
		word, class := sql[at[0]:at[1]], ""
		switch {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case word == ";" && strings.TrimSpace(sql[at[1]:]) != "":
			flush(at[1])
			statements = append(statements, sqlStatement{tokens, sqlNote(keywords)})
			tokens, keywords, depth = nil, nil, 0
			if strings.IndexByte(" \n", sql[plainFrom]) >= 0 {
				plainFrom++ // the next statement begins a line anyway
			}
		case word[0] == '\'':
			class = "sql-text"
		case slices.Contains(sqlKeywords, strings.ToLower(word)):
			if class = "sql-keyword"; depth == 0 {
				keywords = append(keywords, strings.ToLower(word))
			}
		}
		if class != "" {
			flush(at[0])
			tokens, plainFrom = append(tokens, stretch{word, class}), at[1]
		}
	}
	flush(len(sql))
	return append(statements, sqlStatement{tokens, sqlNote(keywords)})
}

func sqlNote(keywords []string) string {
	switch {
	case keywords == nil:
	case (keywords[0] == "delete" || keywords[0] == "update") && !slices.Contains(keywords, "where"):
		return "No WHERE: it " + keywords[0] + "s every row"
	case keywords[0] == "truncate":
		return "It deletes every row"
	case slices.Contains(keywords, "drop"):
		return "It drops something"
	}
	return ""
}

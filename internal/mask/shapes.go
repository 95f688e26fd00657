package mask

import (
	"regexp"
	"strings"
)

// tokenShape is a well-known kind of token: a prefix, and at least so many characters after it.
type tokenShape struct {
	prefix string
	least  int
	chars  *charset
}

var shapesByInitial = func() (index [256][]tokenShape) {
	add := func(least int, chars *charset, prefixes string) {
		for prefix := range strings.FieldsSeq(prefixes) {
			index[prefix[0]] = append(index[prefix[0]], tokenShape{prefix, least, chars})
		}
	}
	add(10, wordChars, `sk_live_ sk_test_ rk_live_ rk_test_ xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xapp-`)
	add(16, alphanumeric, `AKIA ASIA ABIA ACCA LTAI`)
	add(20, wordChars, `ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- glptt- glcbt- glsa_ gloas- sk- csk_ GOCSPX- dckr_pat_ dckr_oat_
		gsk_ xai- pplx- r8_ nvapi- tvly- lsv2_ pcsk_ lin_api_ ntn_ figd_ sbp_ sb_secret_ nfp_ pscale_tkn_ pscale_pw_ pscale_oauth_ tskey-
		NRAK- NRII- PMAK- sq0atp- sq0csp- shpat_ shpss_ shpca_ shppa_ xkeysib- rubygems_ sntryu_ sqp_ squ_ sqa_ bkua_ CCIPAT_ pul- npg_ AVNS_
		AGE-SECRET-KEY- dop_v1_ doo_v1_ dor_v1_ npm_ hf_ HRKU- rnd_`)
	add(30, wordChars, `AIza pypi-AgE 1//0 fo1_ AKCp cmVmdGtu`)
	add(32, alphanumeric, `dapi secret_ key- pat-na1- EAAA`)
	add(20, base64Chars, `whsec_ glc_ sntrys_ fm2_`)
	add(20, dottedChars, `hvs. hvb. dp.pt. dp.st. dt0c01. atlasv1.`)
	add(30, dottedChars, `eyJ ya29. SG.`)
	add(30, bearerChars, `ATATT3 ATCTT3 xoxd-`)
	return index
}()

// shapedToken is the length of the well-known token at the start of text, or 0.
func shapedToken(text string) int {
	for _, shape := range shapesByInitial[text[0]] {
		rest, ok := strings.CutPrefix(text, shape.prefix)
		if !ok {
			continue
		}
		// hf_hub_download_with_retries is no token, and neither is ASIAPACIFICHEADQUARTERS. An AWS key's id can read as a word.
		start := shape.chars.prefix(head(rest, maxWord))
		if len(start) >= shape.least && (!readsAsName(start) || len(start) == 16 && isVariable(shape.prefix+start)) {
			return len(shape.prefix) + len(strings.TrimRight(shape.chars.prefix(rest), "."))
		}
	}
	return 0
}

const shortestCard = 14

// cardIssuers gives the ranges of a card's first three digits, with the layouts of its number.
var cardIssuers = []struct {
	from, to int
	layouts  [][]int
}{
	{400, 499, [][]int{{4, 4, 4, 4, 3}, {4, 4, 4, 4}}},                   // Visa
	{510, 559, [][]int{{4, 4, 4, 4}}}, {222, 272, [][]int{{4, 4, 4, 4}}}, // Mastercard
	{340, 349, [][]int{{4, 6, 5}, {4, 4, 4, 3}}}, {370, 379, [][]int{{4, 6, 5}, {4, 4, 4, 3}}}, // American Express
	{300, 305, [][]int{{4, 6, 4}, {4, 4, 4, 2}}}, {360, 389, [][]int{{4, 6, 4}, {4, 4, 4, 2}}}, // Diners Club
	{352, 358, [][]int{{4, 4, 4, 4}}},                                                     // JCB
	{601, 601, [][]int{{4, 4, 4, 4}}}, {620, 679, [][]int{{4, 4, 4, 4, 3}, {4, 4, 4, 4}}}, // Discover, UnionPay, Maestro
}

// cardNumber is the length of the card's number at the start of text, or 0.
func cardNumber(before, text string) int {
	if digitChars.span(head(text, 4)) < 4 || continuesNumber(before) {
		return 0
	}
	opening := int(text[0]-'0')*100 + int(text[1]-'0')*10 + int(text[2]-'0')
	for _, issuer := range cardIssuers {
		if opening < issuer.from || opening > issuer.to {
			continue
		}
		for _, layout := range issuer.layouts {
			if n := laidOut(text, layout); n > 0 && passesLuhn(text[:n]) && standsAsCard(before, text[:n], text[n:]) {
				return n
			}
		}
	}
	return 0
}

// continuesNumber reports whether the digits after before are part of a fraction, an identifier or a path.
func continuesNumber(before string) bool {
	return oneOf(last(before), "_/") || oneOf(last(before), ".-") && alphanumeric[last(before[:len(before)-1])]
}

var startOfIBAN = regexp.MustCompile(`\b[A-Z]{2}\d\d( \w{4}){0,4} $`)

// laidOut is the length of the digits at the start of text if they are in these groups, or as many in one.
func laidOut(text string, layout []int) (n int) {
	var separator byte
	if oneOf(first(text[4:]), " -.") {
		separator = text[4]
	}
	for i, group := range layout {
		if i > 0 && separator != 0 {
			if first(text[n:]) != separator {
				return 0
			}
			n++
		}
		if digitChars.span(head(text[n:], group)) < group {
			return 0
		}
		n += group
	}
	return n
}

// standsAsCard spares what goes on, what is named as an id, and an unbroken number among a program's constants.
func standsAsCard(before, number, after string) bool {
	if alphanumeric[first(after)] || first(after) == '_' || oneOf(first(after), ".-") && alphanumeric[first(after[1:])] {
		return false
	}
	if !digitChars.all(number) {
		return !startOfIBAN.MatchString(tail(before, 26))
	}
	lead := strings.TrimRight(tail(before, maxWord), ` :="'\#`)
	name := wordChars.suffix(lead)
	switch {
	case namesID(name):
		return false
	case lead == "" || contains(strings.ToLower(lead), "card", "visa", "amex", "pan", "cc"):
		return true
	}
	return len(number) < 19 && (name != "" && !oneOf(first(after), ")}]") || oneOf(last(before), `,;|"'`+"\t\n"))
}

func passesLuhn(number string) bool {
	sum, doubled := 0, false
	for i := len(number) - 1; i >= 0; i-- {
		if !digitChars[number[i]] {
			continue
		}
		digit := int(number[i] - '0')
		if doubled {
			digit = digit*2%10 + digit*2/10
		}
		sum, doubled = sum+digit, !doubled
	}
	return sum%10 == 0
}

// privateKey finds the lines of key material after a PEM header. It stops at
// the first line that is anything else, so the header cannot hide what follows.
func privateKey(text string) (skip, n int) {
	body, isKey := strings.CutPrefix(text, "PRIVATE KEY")
	body, isHeader := strings.CutPrefix(strings.TrimPrefix(body, " BLOCK"), "-----")
	if !isKey || !isHeader {
		return 0, 0
	}
	body = trimLineEnds(body)
	for range 3 {
		if end := strings.IndexAny(head(body, 100), "\n\\"); end > 0 && hasPrefix(body, "Proc-Type:", "DEK-Info:", "Version:", "Comment:") {
			body = trimLineEnds(body[end:])
		}
	}
	for rest := body; ; {
		line := base64Chars.prefix(rest)
		after := trimLineEnds(rest[len(line):])
		isLast := strings.HasPrefix(after, "-----END") && line != strings.ToLower(line)
		if len(line) < 40 && !isLast || strings.Count(line, "/") > max(len(line)/8, 3) {
			return len(text) - len(body), n
		}
		n, rest = len(body)-len(rest)+len(line), after
	}
}

// trimLineEnds drops leading white space, also where a line end is written as \n.
func trimLineEnds(text string) string {
	for {
		text = text[spaceChars.span(text):]
		if !hasPrefix(text, `\n`, `\r`) {
			return text
		}
		text = text[2:]
	}
}

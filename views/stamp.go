package views

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The fields that the mechanism of forms adds.
const (
	StampField = "drawn"
	SureField  = "sure"
)

// Stamp says from which drawing of which page a form comes.
type Stamp struct {
	Nonce string
	Drawn time.Time
	Seen  int64 // the ledger's size then, on an admin's page
	Page  string
}

// NewStamp returns one for a page that is being drawn.
func NewStamp(seen int64, page string) Stamp { return Stamp{rand.Text(), time.Now(), seen, page} }

func (s Stamp) String() string {
	return fmt.Sprintf("%s.%d.%d.%s", s.Nonce, s.Drawn.Unix(), s.Seen, s.Page)
}

// ParseStamp undoes String.
func ParseStamp(text string) (s Stamp, ok bool) {
	parts := strings.SplitN(text, ".", 4)
	if len(parts) < 4 {
		return s, false
	}
	drawn, drawnErr := strconv.ParseInt(parts[1], 10, 64)
	seen, seenErr := strconv.ParseInt(parts[2], 10, 64)
	return Stamp{parts[0], time.Unix(drawn, 0), seen, parts[3]}, drawnErr == nil && seenErr == nil
}

// AppendStamped appends a page with the stamp in each form that posts, so that no template can forget it.
// Whatever others wrote has been escaped, so every tag in the page is ours.
func (s Stamp) AppendStamped(stamped, page []byte) []byte {
	field := `<input type="hidden" name="` + StampField + `" value="` + html.EscapeString(s.String()) + `">`
	for {
		start := bytes.Index(page, []byte("<form "))
		if start < 0 {
			return append(stamped, page...)
		}
		end := start + bytes.IndexByte(page[start:], '>') + 1
		if stamped = append(stamped, page[:end]...); bytes.Contains(page[start:end], []byte(`method="post"`)) {
			stamped = append(stamped, field...)
		}
		page = page[end:]
	}
}

var (
	// secretField is never shown again.
	secretField = regexp.MustCompile(`secret|password|token|key$|url|cert`)
	// ownField is filled in by a page, or chosen, and not typed.
	ownField = regexp.MustCompile(`^(` + StampField + `|` + SureField + `|action|confirm|evidence_digest|edited_from|opened|in|warning|based_on|days|tried|zone|override|preview(ed)?|passkey.*)$`)
)

// typedIn returns the fields of a form that someone may have typed, by name.
func typedIn(form url.Values) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(form)) {
		if form.Get(name) != "" && !secretField.MatchString(name) && !ownField.MatchString(name) {
			names = append(names, name)
		}
	}
	return names[:min(len(names), 50)]
}

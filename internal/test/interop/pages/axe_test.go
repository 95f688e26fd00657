//go:build interop

// Package pages has axe-core judge every page of the route table, as the demo fills it.
package pages

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// findings opens all that is folded, and returns what axe-core objects to. A page
// that scrolls sideways breaks WCAG's rule on reflow, which axe-core does not test.
const findings = `(async () => {
	document.querySelectorAll("details").forEach(d => d.open = true)
	const tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
	const { violations } = await axe.run({ runOnly: tags, resultTypes: ["violations"], preload: false })
	const found = violations.map(v => v.id + " ×" + v.nodes.length + ": " + v.nodes[0].html.slice(0, 200) + " " + v.nodes[0].failureSummary)
	const { scrollWidth, clientWidth } = document.documentElement
	return scrollWidth > clientWidth ? [...found, "reflow: the page is " + scrollWidth + " pixels wide"] : found
})()`

type judge struct {
	*testkit.Tab
	axe string
}

func newJudge(t *testing.T, baseURL string) judge {
	source, err := os.ReadFile(filepath.Join(peers.NPM(t, "axe-core@4.14.1"), "node_modules", "axe-core", "axe.min.js"))
	testkit.Check(t, err)
	return judge{testkit.NewTab(t, baseURL), string(source) + ";undefined"}
}

// objections judges the open page at both widths, in both themes.
func (j judge) objections() (found []string) {
	j.Do(chromedp.Evaluate[chromedp.Void](j.axe))
	judgeAs := func(width int64, theme string) {
		j.Look(width, theme)
		found = append(found, testkit.Eval[[]string](j.Tab, findings)...)
	}
	judgeAs(testkit.Phone, testkit.Dark)
	judgeAs(testkit.Phone, testkit.Light)
	judgeAs(testkit.Wide, testkit.Dark)
	judgeAs(testkit.Wide, testkit.Light)
	return found
}

var unsafeInName = regexp.MustCompile(`\W+`)

func (j judge) check(t *testing.T, name string) {
	t.Helper()
	j.Screenshots(strings.Trim(unsafeInName.ReplaceAllString(name, "-"), "-"))
	for _, objection := range j.objections() {
		t.Errorf("%s: %s", name, objection)
	}
}

func TestAxeFindsNothing(t *testing.T) {
	site := startDemo(t)
	j := newJudge(t, site.url)
	j.Open("/auth/login")
	j.check(t, "demo sign-in")
	j.Open("/auth/signed-out")
	j.check(t, "signed out")

	for _, account := range accounts {
		j.Open("/auth/login?next=/healthz&login_hint=" + account)
		for _, page := range site.crawl(account) {
			j.Open(page.path)
			j.check(t, page.name)
		}
	}
	for _, route := range site.unseen() {
		t.Errorf("no link leads to %s: have startDemo add something that does", route)
	}

	j.Open("/auth/login?next=/requests&login_hint=reviewer")
	j.Press("?")
	j.check(t, "shortcuts")
	j.Open("/requests")
	j.Follow("[data-row]")
	j.Click(`[value="approve"]`)
	j.Follow("#decide")
	j.check(t, "refused decision")
	j.Open("/no-such-page")
	j.check(t, "not found")

	j.Do(chromedp.Evaluate[chromedp.Void](`document.querySelector("main").append(document.createElement("input"))`))
	if len(j.objections()) == 0 {
		t.Error("axe-core passes a field without a label, so it cannot be running")
	}
}

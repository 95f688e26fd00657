package testkit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Tab is a page in Chromium. A selector is CSS, or XPath if it starts with "/".
type Tab struct {
	Context context.Context // for chromedp

	t   testing.TB
	url string
}

// Run performs a chromedp action in the tab and returns its result.
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.Context, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	Check(tab.t, err)
	return result
}

// Eval returns the value of a script, awaited if it is a promise.
func Eval[T any](tab *Tab, script string) T {
	tab.t.Helper()
	return Run(tab, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Do performs chromedp steps.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	Run(tab, chromedp.Steps(steps...))
}

// Open loads a path.
func (tab *Tab) Open(path string) {
	tab.t.Helper()
	tab.Do(chromedp.Navigate(tab.url + path))
}

// Labelled selects the link, button or label whose text contains text.
func Labelled(text string) string {
	return fmt.Sprintf(`//*[self::a or self::button or self::label or self::summary][contains(normalize-space(), "%s")]`, text)
}

// Click clicks the first match, once it is visible. Use Follow when that loads a page.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	tab.Do(click(selector))
}

func click(selector string) chromedp.Action[chromedp.Void] {
	if strings.HasPrefix(selector, "/") {
		return chromedp.Click("(" + selector + ")[1]")
	}
	return chromedp.Click(chromedp.CSS(selector))
}

// Follow clicks a link or a form's button, and waits for the page that it loads.
func (tab *Tab) Follow(selector string) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.Context, patience)
	defer cancel()
	if _, err := chromedp.RunResponse(ctx, click(selector)); err != nil {
		tab.t.Fatalf("follow %s: %v; the page says: %s", selector, err, tab.Text())
	}
}

// Fill sets the value of the field with this name.
func (tab *Tab) Fill(name, value string) {
	tab.t.Helper()
	tab.Do(chromedp.SetValue(chromedp.CSS(fmt.Sprintf("[name=%q]:not([type=hidden])", name)), value))
}

// Press types keys, such as "j" or kb.Tab, wherever the focus is.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	tab.Do(chromedp.KeyEvent(keys))
}

// Text is what the page shows.
func (tab *Tab) Text() string {
	tab.t.Helper()
	return Eval[string](tab, "document.body.innerText")
}

// Path is the page's path and query.
func (tab *Tab) Path() string {
	tab.t.Helper()
	return Eval[string](tab, "location.pathname + location.search")
}

// WaitText waits, across page loads, until the page shows text.
func (tab *Tab) WaitText(text string) {
	tab.t.Helper()
	var shown string
	defer func() {
		if !strings.Contains(shown, text) {
			tab.t.Logf("the page says: %s", shown)
		}
	}()
	Eventually(tab.t, fmt.Sprintf("the page shows %q", text), func() bool {
		shown, _ = chromedp.Run(tab.Context, chromedp.Evaluate[string]("document.body.innerText")) // fails between pages
		return strings.Contains(shown, text)
	})
}

// Downloads returns a folder in which the tab now saves what it downloads.
func (tab *Tab) Downloads() string {
	tab.t.Helper()
	dir := tab.t.TempDir()
	_, err := chromedp.CallBrowser(tab.Context, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: dir, BrowserContextID: chromedp.FromContext(tab.Context).BrowserContextID,
	})
	Check(tab.t, err)
	return dir
}

// The widths and themes of Look.
const (
	Wide  = 1280
	Phone = 390
	Light = "light"
	Dark  = "dark"
)

// Look sets the window's width and the preferred theme.
func (tab *Tab) Look(width int64, theme string) {
	tab.t.Helper()
	tab.Do(chromedp.EmulateViewport(width, 800))
	_, err := chromedp.Call(tab.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})
	Check(tab.t, err)
}

// Screenshots saves the page wide and at phone width, light and dark, as
// NAME-WIDTH-THEME.png in the folder $COUNTERSIGN_SCREENSHOTS, if that is set.
func (tab *Tab) Screenshots(name string) {
	tab.t.Helper()
	dir := os.Getenv("COUNTERSIGN_SCREENSHOTS")
	if dir == "" {
		return
	}
	Check(tab.t, os.MkdirAll(dir, 0o750))
	for _, width := range []int64{Phone, Wide} {
		for _, theme := range []string{Dark, Light} {
			tab.Look(width, theme)
			image := Run(tab, chromedp.FullScreenshot(100))
			Check(tab.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, theme)), image, 0o600))
		}
	}
}

package testkit

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

var (
	closeBrowser = func() {}
	// One Chromium serves the whole test binary, because starting it costs more than most tests.
	sharedBrowser = sync.OnceValues(func() (context.Context, error) {
		options := append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
		if os.Geteuid() == 0 {
			options = append(options, chromedp.NoSandbox) // Chromium has none for root, and refuses to start
		}
		allocator, cancel := chromedp.NewExecAllocator(context.Background(), options...)
		closeBrowser = cancel
		browser, _ := chromedp.NewContext(allocator) // ends with the allocator
		return browser, chromedp.Do(browser)
	})
)

// Main is the TestMain of a package whose tests open a browser.
func Main(m *testing.M) {
	defer func() { closeBrowser() }()
	m.Run()
}

// Browser opens a tab with cookies of its own, signed in as the account unless that is empty.
func (s *Server) Browser(subject string) *Tab {
	s.t.Helper()
	tab := NewTab(s.t, s.URL)
	if subject != "" {
		tab.Open("/auth/login?next=/healthz&login_hint=" + subject)
	}
	return tab
}

// NewTab opens a tab for the site at baseURL. An uncaught exception or a
// breach of the Content-Security-Policy in it fails the test.
func NewTab(t testing.TB, baseURL string) *Tab {
	t.Helper()
	browser, err := sharedBrowser()
	if err != nil {
		t.Fatalf("start Chromium (make test installs it): %v", err)
	}
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	var watching sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	Check(t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" && message.Type == "error" {
				t.Errorf("in the browser: %s", message)
			}
		}
	})
	tab := &Tab{Context: ctx, t: t, url: baseURL}
	tab.Look(Wide, Light)
	return tab
}

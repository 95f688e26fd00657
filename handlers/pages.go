// Package handlers serves the pages: each handler parses, calls the store and renders a view.
package handlers

import (
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/views"
)

// Pages holds what the page handlers share.
type Pages struct {
	Store     *store.Store
	PublicURL string // with no trailing slash
}

// person is who is signed in. It is the zero Person on a public page that a stranger has opened.
func person(c echo.Context) identity.Person {
	p, _ := identity.PersonFrom(c.Request().Context())
	return p
}

// refusedForm is the posted form together with what was wrong with it, to be shown again.
// It reports false for an error that is not about the input.
func refusedForm(c echo.Context, err error) (views.Form, bool) {
	refusal := fault.From(err)
	return views.Form{Values: c.Request().PostForm, Err: refusal}, refusal != nil && refusal.Status < http.StatusInternalServerError
}

// LocalPath returns path if a browser would read it as a page of this site, and else the start page.
func LocalPath(path string) string {
	const maxBytes = 1000 // it travels in a cookie
	_, err := url.ParseRequestURI(path)
	local := strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") && !strings.Contains(path, `\`)
	if err != nil || !local || len(path) > maxBytes || strings.ContainsFunc(path, unicode.IsControl) {
		return "/"
	}
	return path
}

var thousandsApart = regexp.MustCompile(`^\d{1,3}([, ]\d{3})+$`)

// wholeNumberOr returns otherwise for anything but a whole number.
func wholeNumberOr(text string, otherwise int64) int64 {
	if text = strings.TrimSpace(text); thousandsApart.MatchString(text) {
		text = strings.NewReplacer(",", "", " ", "").Replace(text)
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return otherwise
	}
	return n
}

// effortOf reads the value of a button that asks for a count or a trial.
func effortOf(value string) index.ReadLimit { return value == "all" }

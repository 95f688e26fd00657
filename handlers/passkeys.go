package handlers

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/passkeys"
	"github.com/countersign-desk/countersign/views"
)

const (
	passkeysPath    = "/passkeys"
	allPasskeysPath = "/admin/passkeys"
)

// Passkeys shows a person's own.
func (p *Pages) Passkeys(c echo.Context) error { return p.showPasskeys(c, http.StatusOK, views.Form{}) }

func (p *Pages) showPasskeys(c echo.Context, status int, form views.Form) error {
	keys, err := p.Store.Passkeys.Of(c.Request().Context(), person(c).ID)
	if err != nil {
		return err
	}
	return render(c, status, views.Passkeys(keys, passkey.Site(p.PublicURL) != "", form))
}

// PasskeyFile sends a person's public keys, past ones included, for a verifier to pin.
func (p *Pages) PasskeyFile(c echo.Context) error {
	keys, err := p.Store.Passkeys.Of(c.Request().Context(), person(c).ID)
	if err != nil {
		return err
	}
	enrolled := slices.DeleteFunc(keys, func(k passkey.Key) bool { return k.EnrolledAt.IsZero() })
	file, err := json.Marshal(passkey.File{Passkeys: enrolled}, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return sendJSONFile(c, "passkeys.json", file)
}

func enrolmentIn(c echo.Context) (e passkeys.Enrolment, err error) {
	e.Name, e.AskAdmins = strings.TrimSpace(c.FormValue("name")), c.FormValue("ask_admins") == "yes"
	if e.Created, err = passkey.Parse[passkey.Created](c.FormValue("created")); err != nil {
		return e, err
	}
	e.Signed, err = passkey.Parse[passkey.Assertion](c.FormValue("passkey"))
	return e, err
}

// EnrolmentPrompt tells the page's script what to ask of an authenticator for the form that adds a passkey.
func (p *Pages) EnrolmentPrompt(c echo.Context) error {
	e, err := enrolmentIn(c)
	if err != nil {
		return err
	}
	prompt, err := p.Store.Passkeys.EnrolmentPrompt(c.Request().Context(), person(c), e, p.PublicURL)
	return sendPrompt(c, prompt, err)
}

// RemovalPrompt does so for the form that removes one.
func (p *Pages) RemovalPrompt(c echo.Context) error {
	prompt, err := p.Store.Passkeys.RemovalPrompt(c.Request().Context(), person(c), c.FormValue("id"), p.PublicURL)
	return sendPrompt(c, prompt, err)
}

// DecisionPrompt does so for a ballot.
func (p *Pages) DecisionPrompt(c echo.Context) error {
	decision, err := ballotIn(c.Request().PostForm)
	if err != nil {
		return err
	}
	prompt, err := p.Store.Approvals.Prompt(c.Request().Context(), person(c), c.Param("id"), decision, p.PublicURL)
	return sendPrompt(c, prompt, err)
}

func sendPrompt(c echo.Context, prompt passkey.Prompt, err error) error {
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(prompt)
	if err != nil {
		return err
	}
	return c.JSONBlob(http.StatusOK, encoded)
}

// EnrolPasskey adds the key that the page's script has had made.
func (p *Pages) EnrolPasskey(c echo.Context) error {
	e, err := enrolmentIn(c)
	if err == nil {
		err = p.Store.Passkeys.Enrol(c.Request().Context(), person(c), e, p.PublicURL)
	}
	if e.AskAdmins {
		return p.passkeyChanged(c, err, "The passkey waits for the admins. Tell them its fingerprint.")
	}
	return p.passkeyChanged(c, err, "The passkey is enrolled. From now on you sign each approval.")
}

// RemovePasskey removes one of a person's own.
func (p *Pages) RemovePasskey(c echo.Context) error {
	signed, err := passkey.Parse[passkey.Assertion](c.FormValue("passkey"))
	if err == nil {
		err = p.Store.Passkeys.Remove(c.Request().Context(), person(c), c.FormValue("id"), signed)
	}
	return p.passkeyChanged(c, err, "The passkey is removed.")
}

func (p *Pages) passkeyChanged(c echo.Context, err error, done string) error {
	if form, refused := refusedForm(c, err); refused {
		return p.showPasskeys(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return redirect(c, passkeysPath, done)
}

// AllPasskeys shows the admins everyone's.
func (p *Pages) AllPasskeys(c echo.Context) error {
	all, err := p.Store.Passkeys.All(c.Request().Context())
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.AllPasskeys(all))
}

// ApprovePasskey enrols one that waits, or asks a second admin to.
func (p *Pages) ApprovePasskey(c echo.Context) error {
	requestID, err := p.Store.Passkeys.Approve(c.Request().Context(), person(c), c.FormValue("id"))
	if err != nil {
		return err
	}
	return proposed(c, requestID, allPasskeysPath, "The passkey is enrolled.")
}

// RemoveAnyPasskey removes someone's, or asks a second admin to.
func (p *Pages) RemoveAnyPasskey(c echo.Context) error {
	requestID, err := p.Store.Passkeys.RemoveAsAdmin(c.Request().Context(), person(c), c.FormValue("id"))
	if err != nil {
		return err
	}
	return proposed(c, requestID, allPasskeysPath, "The passkey is removed.")
}

// ballotIn reads the whole of a decision's form.
func ballotIn(form url.Values) (d approvals.Decision, err error) {
	d = decisionIn(form)
	if d.Standing, err = standingIn(form); err != nil {
		return d, err
	}
	d.Passkey, err = passkey.Parse[passkey.Assertion](form.Get("passkey"))
	return d, err
}

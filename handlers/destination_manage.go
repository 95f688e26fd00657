package handlers

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/delivery"
	"github.com/countersign-desk/countersign/views"
)

const (
	setAsidePerPage = 50
	testTimeout     = 15 * time.Second
)

// Destination shows how sending to one destination is going.
func (p *Pages) Destination(c echo.Context) error {
	return p.showDestination(c, http.StatusOK, views.Form{})
}

func (p *Pages) showDestination(c echo.Context, status int, form views.Form) (err error) {
	ctx := c.Request().Context()
	page := views.DestinationPage{Form: form}
	if page.Destination, err = p.Store.Delivery.Destination(ctx, c.Param("id")); err != nil {
		return err
	}
	from := wholeNumberOr(c.QueryParam("from"), delivery.NoEntry)
	if page.Refused, err = p.Store.Delivery.SetAsideBy(ctx, page.ID, from, setAsidePerPage+1); err != nil {
		return err
	}
	if len(page.Refused) > setAsidePerPage && page.Refused[setAsidePerPage].Idx > from {
		page.Refused, page.MoreFrom = page.Refused[:setAsidePerPage], page.Refused[setAsidePerPage].Idx
	}
	return render(c, status, views.Destination(page))
}

// actOnDestination returns to the destination's page, with done or with the refusal.
func (p *Pages) actOnDestination(c echo.Context, done string, act func(context.Context, delivery.Destination) error) error {
	return p.changeDestination(c, done, func(ctx context.Context, d delivery.Destination) (string, error) { return "", act(ctx, d) })
}

// changeDestination is actOnDestination for a change that may wait for a second admin.
func (p *Pages) changeDestination(c echo.Context, done string, act func(context.Context, delivery.Destination) (requestID string, err error)) error {
	ctx := c.Request().Context()
	d, err := p.Store.Delivery.Destination(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	requestID, err := act(ctx, d)
	if form, refused := refusedForm(c, err); refused {
		form.Values.Del("secret")
		return p.showDestination(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return proposed(c, requestID, views.DestinationPath(d), done)
}

// TestDestination sends a test and waits for the answer. Email goes to the admin who asks.
func (p *Pages) TestDestination(c echo.Context) error {
	return p.actOnDestination(c, "The receiver took the test.", func(ctx context.Context, d delivery.Destination) error {
		config, err := p.Store.Delivery.DestinationConfig(ctx, d.ID)
		if err != nil {
			return err
		}
		if d.Kind == sink.Email && person(c).Email == "" {
			return fault.Conflict("no_address", "A test goes to your own address, and your identity provider gave none.")
		}
		ctx = context.WithoutCancel(ctx) // leaving the page is not the receiver's fault
		sending, cancel := context.WithTimeout(ctx, testTimeout)
		defer cancel()
		if d.Purpose == delivery.ForStream {
			err = sink.SendTestItem(sending, config)
		} else {
			err = sink.SendTestMessage(sending, config, person(c).Email, p.PublicURL+"/")
		}
		if err := p.Store.Delivery.NoteTest(ctx, d.ID, err); err != nil {
			return err
		}
		if err != nil {
			return fault.New(http.StatusFailedDependency, "test_failed", "The test did not arrive. %s", sink.FailureOf(err))
		}
		return nil
	})
}

// ResumeDestination tries a destination again at once.
func (p *Pages) ResumeDestination(c echo.Context) error {
	return p.actOnDestination(c, "Trying again. If nothing is waiting, send a test to see whether it works.", func(ctx context.Context, d delivery.Destination) error {
		return p.Store.Delivery.ResumeDestination(ctx, person(c), d.ID)
	})
}

// ReplayDestination sends entries again from an index on.
func (p *Pages) ReplayDestination(c echo.Context) error {
	return p.actOnDestination(c, "Replaying. Entries keep their ids, so the receiver can drop repeats.", func(ctx context.Context, d delivery.Destination) error {
		return p.Store.Delivery.ReplayFrom(ctx, person(c), d.ID, wholeNumberOr(c.FormValue("from"), -1))
	})
}

// ReplaceDestinationSettings replaces the settings that the form fills in, or asks a second admin to agree.
func (p *Pages) ReplaceDestinationSettings(c echo.Context) error {
	return p.changeDestination(c, "Replaced. Send a test to see that it arrives.", func(ctx context.Context, d delivery.Destination) (string, error) {
		return p.Store.Delivery.ReplaceSettings(ctx, person(c), d, sink.Replacement{
			Config: postedConfig(c), DropSecret: c.FormValue("drop_secret") == "yes", DropTrust: c.FormValue("drop_trust") == "yes",
		})
	})
}

// RemoveDestination removes a destination, or asks a second admin to agree.
func (p *Pages) RemoveDestination(c echo.Context) error {
	ctx := c.Request().Context()
	d, err := p.Store.Delivery.Destination(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	requestID, err := p.Store.Delivery.RemoveDestination(ctx, person(c), d)
	if err != nil {
		return err
	}
	return proposed(c, requestID, views.DestinationListPath(d), "Removed.")
}

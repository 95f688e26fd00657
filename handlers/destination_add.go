package handlers

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/delivery"
	"github.com/countersign-desk/countersign/views"
)

// Destinations lists the streams, with a form to add one.
func (p *Pages) Destinations(c echo.Context) error {
	return p.showStreams(c, http.StatusOK, views.Form{Values: url.Values{"kind": {c.QueryParam("kind")}, "start": {"first"}}})
}

func (p *Pages) showStreams(c echo.Context, status int, form views.Form) error {
	streams, err := p.Store.Delivery.Destinations(c.Request().Context(), delivery.ForStream)
	if err != nil {
		return err
	}
	return render(c, status, views.Destinations(streams, form))
}

// Notifications lists the channels and the agents' callbacks, with a form to add one.
func (p *Pages) Notifications(c echo.Context) error {
	values := url.Values{"kind": {c.QueryParam("kind")}, "roles": {identity.Reviewer}, "alerts": {"yes"}}
	return p.showChannels(c, http.StatusOK, views.Form{Values: values})
}

func (p *Pages) showChannels(c echo.Context, status int, form views.Form) error {
	ctx := c.Request().Context()
	channels, channelsErr := p.Store.Delivery.Destinations(ctx, delivery.ForChannel)
	callbacks, callbacksErr := p.Store.Delivery.Destinations(ctx, delivery.ForCallback)
	agents, agentsErr := p.Store.Access.Agents(ctx)
	if err := errors.Join(channelsErr, callbacksErr, agentsErr); err != nil {
		return err
	}
	return render(c, status, views.Notifications(channels, callbacks, agents, form))
}

// AddStream adds a destination of the ledger.
func (p *Pages) AddStream(c echo.Context) error {
	d := postedDestination(c, delivery.ForStream)
	d.History = c.FormValue("start") != "now"
	return p.addDestination(c, d, p.showStreams)
}

// AddChannel adds a notification channel or an agent's callback.
func (p *Pages) AddChannel(c echo.Context) error {
	d := postedDestination(c, delivery.ForChannel)
	if d.Config.Kind == delivery.ForCallback {
		d.Purpose, d.Config.Kind = delivery.ForCallback, sink.Webhook
	} else {
		d.Roles, d.Alerts = strings.Fields(strings.ReplaceAll(c.FormValue("roles"), ",", " ")), c.FormValue("alerts") == "yes"
	}
	return p.addDestination(c, d, p.showChannels)
}

func postedDestination(c echo.Context, purpose string) delivery.NewDestination {
	return delivery.NewDestination{Purpose: purpose, Name: strings.TrimSpace(c.FormValue("name")), Config: postedConfig(c)}
}

func postedConfig(c echo.Context) sink.Config {
	field := func(name string) string { return strings.TrimSpace(c.FormValue(name)) }
	return sink.Config{
		Kind: sink.Kind(field("kind")), URL: field("url"), Secret: field("secret"), CA: field("ca"), Pin: field("pin"),
		From: field("from"), Username: field("username"), TokenURL: field("token_url"), ClientID: field("client_id"), Scope: field("scope"),
	}
}

func (p *Pages) addDestination(c echo.Context, d delivery.NewDestination, again func(echo.Context, int, views.Form) error) error {
	var made string
	if d.Config.Kind == sink.Webhook && d.Config.Secret == "" {
		made = sink.NewWebhookSecret()
		d.Config.Secret = made
	}
	id, requestID, err := p.Store.Delivery.AddDestination(c.Request().Context(), person(c), d)
	if form, refused := refusedForm(c, err); refused {
		form.Values.Del("secret")
		return again(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	added := delivery.Destination{ID: id, Purpose: d.Purpose}
	path := views.DestinationPath(added)
	if requestID != "" {
		path = views.DestinationListPath(added)
	}
	if made != "" {
		return render(c, http.StatusOK, views.WebhookSecretMade(d.Name, made, path, requestID))
	}
	return proposed(c, requestID, path, "Added. Send a test to see that it arrives.")
}

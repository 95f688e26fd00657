package views

import (
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/store/delivery"
)

// DestinationPage is one destination, and a page of what it has refused.
type DestinationPage struct {
	delivery.Destination
	Refused  []delivery.SetAside
	MoreFrom int64 // 0 on the last page
	Form     Form
}

// DestinationListPath is the page that lists d.
func DestinationListPath(d delivery.Destination) string {
	if d.Purpose == delivery.ForStream {
		return "/admin/destinations"
	}
	return "/admin/notifications"
}

// DestinationPath is d's own page.
func DestinationPath(d delivery.Destination) string { return DestinationListPath(d) + "/" + d.ID }

func (p DestinationPage) action(name string) string {
	return "/admin/destinations/" + p.ID + "/" + name
}

// callbackKind is the tab for an agent's callback, which is a webhook.
const callbackKind sink.Kind = delivery.ForCallback

var (
	notificationKinds  = append(slices.Clone(sink.ChannelKinds), callbackKind)
	webhookURLField    = Field{Name: "url", Label: "URL", Placeholder: "https://example.com/hooks/countersign", Mono: true}
	webhookSecretField = Field{
		Name: "secret", Label: "Signing secret", Type: "password", Optional: true,
		Hint: "whsec_ and base64, as Standard Webhooks has it. Leave it empty, and one is made for you.",
	}
	authorityField = Field{
		Name: "ca", Label: "Certificate authority", Mono: true, Optional: true,
		Hint: "In PEM form, if the receiver's certificate comes from your own authority.",
	}
	pinField = Field{
		Name: "pin", Label: "Certificate fingerprint", Mono: true, Optional: true,
		Hint: "In place of an authority: the SHA-256 of the one certificate to trust.",
	}
)

// destinationFields is what each service needs to be told.
var destinationFields = map[sink.Kind][]Field{
	sink.Splunk: {
		{Name: "url", Label: "URL of the event collector", Placeholder: "https://splunk.example.com:8088", Mono: true},
		{Name: "secret", Label: "HEC token", Type: "password"},
		authorityField, pinField,
	},
	sink.Datadog: {
		{Name: "url", Label: "URL of the logs intake", Hint: "It depends on your Datadog site.", Placeholder: "https://http-intake.logs.datadoghq.com", Mono: true},
		{Name: "secret", Label: "API key", Type: "password"},
	},
	sink.Syslog: {
		{Name: "url", Label: "Address", Placeholder: "tls://syslog.example.com:6514", Mono: true},
		authorityField, pinField,
		{Name: "secret", Label: "Client certificate and key", Hint: "In PEM form, if the receiver asks for one.", Mono: true, Optional: true, Rows: 3},
	},
	sink.Webhook: {webhookURLField, webhookSecretField, authorityField, pinField},
	callbackKind: {webhookURLField, webhookSecretField, authorityField, pinField},
	sink.Slack:   {{Name: "url", Label: "Incoming webhook URL", Hint: "It is a secret, and is not shown again.", Type: "password"}},
	sink.Teams:   {{Name: "url", Label: "Workflows webhook URL", Hint: "It is a secret, and is not shown again.", Type: "password"}},
	sink.Email: {
		{
			Name: "url", Label: "Mail server", Placeholder: "smtp://mail.example.com:587", Mono: true,
			Hint: "smtp:// uses STARTTLS, smtps:// uses TLS from the start, and smtp+plain:// is for a private relay without TLS.",
		},
		{Name: "from", Label: "From address", Placeholder: "countersign@example.com"},
		{Name: "username", Label: "User name", Optional: true},
		{Name: "secret", Label: "Password", Type: "password", Optional: true, Hint: "With OAuth, the client's secret."},
		{Name: "token_url", Label: "OAuth token URL", Mono: true, Optional: true, Placeholder: "https://login.microsoftonline.com/TENANT/oauth2/v2.0/token"},
		{Name: "client_id", Label: "OAuth client id", Mono: true, Optional: true},
		{Name: "scope", Label: "OAuth scope", Mono: true, Optional: true, Hint: "By default, that of Microsoft 365."},
		authorityField, pinField,
	},
}

// chosenKind returns the kind that the form is for, by default the first.
func chosenKind(form Form, kinds []sink.Kind) sink.Kind {
	return kinds[max(slices.Index(kinds, sink.Kind(form.Values.Get("kind"))), 0)]
}

func kindTabs(path string, kinds []sink.Kind, chosen sink.Kind) (tabs []Tab) {
	for _, kind := range kinds {
		tab := Tab{Label: kind.Label(), Href: Link(path, "kind", string(kind)) + "#add", Current: kind == chosen}
		if kind == callbackKind {
			tab.Label = "Agent callback"
		}
		tabs = append(tabs, tab)
	}
	return tabs
}

// replacementFields are a kind's settings, of which any can be left as it is.
func replacementFields(kind sink.Kind) []Field {
	fields := slices.Clone(destinationFields[kind])
	for i := range fields {
		fields[i].Optional, fields[i].Placeholder = true, ""
		if kind == sink.Webhook && fields[i].Name == "secret" {
			fields[i].Hint = "While the receiver changes over, enter the old and the new with a space between."
		}
	}
	return fields
}

// droppableSecrets names the secrets that a service can do without.
var droppableSecrets = map[sink.Kind]string{sink.Syslog: "Remove the client certificate", sink.Email: "Remove the user name, the password and OAuth"}

func callbackAgents(agents []access.Agent) []Option {
	options := []Option{{Label: "Choose an agent"}}
	for _, a := range agents {
		options = append(options, Option{Value: a.ID, Label: a.ID})
	}
	return options
}

func destinationState(d delivery.Destination) string {
	switch {
	case d.Stalled:
		return "stalled"
	case d.State == delivery.Healthy && d.DeliveredAt == nil:
		return "nothing sent yet"
	}
	return d.State
}

func destinationLag(d delivery.Destination) string {
	if d.Lag <= 0 {
		return "Up to date"
	}
	return "Behind by " + Plural(d.Lag, "entry") + ", " + Duration(d.Delay)
}

// destinationCargo says what is sent there.
func destinationCargo(d delivery.Destination) string {
	var cargo []string
	switch {
	case d.Purpose == delivery.ForStream:
		return "Every entry, and signed checkpoints"
	case d.Purpose == delivery.ForCallback:
		return "The signed event of each request that ends"
	case d.Kind == sink.Email:
		cargo = append(cargo, "requests, to those who can decide them")
	case len(d.Roles) > 0:
		cargo = append(cargo, "requests that wait for the role "+strings.Join(d.Roles, " or "))
	}
	if d.Alerts {
		cargo = append(cargo, "alerts")
	}
	text := strings.Join(cargo, ", and ")
	return initial(text) + text[min(1, len(text)):]
}

var destinationAdvice = map[string]string{
	delivery.Failing:  "It is being retried.",
	delivery.Paused:   "Its set-up looks wrong. It is retried every few minutes.",
	delivery.Disabled: "The receiver says that it is gone, so it is not retried until you say so.",
}

func setAsideNote(p DestinationPage) string {
	if p.Kind == sink.Email {
		return "Their mail is tried again for as long as it matters. The others get theirs."
	}
	return Count(p.SetAside) + " refused, and kept until a replay delivers them. The rest flows on."
}

package web

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/handlers"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/forms"
	"github.com/countersign-desk/countersign/views"
)

var errFormTooOld = fault.Conflict("form_too_old", "This page has been open for more than a day, so nothing was done. Open it again.")

// withFormRules gives a page's route all that holds for every form. Each page stamps its
// forms as it is drawn; a post without a stamp comes from a script, and is only tidied.
func (s *Server) withFormRules(route Route) echo.HandlerFunc {
	rule := FormRules[route.Path]
	switch {
	case isAPI(route.Path) || !route.Access.forPeople() || route.Access.public:
		return route.Handler
	case route.Method == GET:
		return func(c echo.Context) error { return s.drawn(c, route.Handler) }
	}
	return func(c echo.Context) error {
		r := c.Request()
		if rule.Removes == "" { // which names things as they are stored
			tidy(r.PostForm)
			tidy(r.Form)
		}
		stamp, stamped := handlers.TakeStamp(c)
		switch {
		case !stamped || rule.Repeatable:
			return route.Handler(c)
		case time.Since(stamp.Drawn) > forms.Life:
			return errFormTooOld
		}
		if rule.Removes != "" && r.PostForm.Get(views.SureField) == "" {
			handlers.SetSeen(c, stamp.Seen)
			return s.askFirst(c, rule)
		}
		return s.once(c, stamp, func(c echo.Context) error {
			return s.drawn(c, func(c echo.Context) error {
				change, err := s.changeUnder(c, rule, stamp.Seen)
				switch {
				case err != nil:
					return err
				case change != nil:
					return s.pages.Overtaken(c, *change)
				}
				return route.Handler(c)
			})
		})
	}
}

// drawn notes, before an admin's page reads anything, how far the ledger has come.
func (s *Server) drawn(c echo.Context, handler echo.HandlerFunc) error {
	if strings.HasPrefix(c.Path(), "/admin/") {
		seen, err := s.store.Forms.Seen(c.Request().Context())
		if err != nil {
			return err
		}
		handlers.SetSeen(c, seen)
	}
	if err := s.pages.FindWaiting(c); err != nil {
		return err
	}
	return handler(c)
}

// tidy undoes the line ends that browsers add, and the space around a pasted id.
func tidy(form url.Values) {
	for name, values := range form {
		exact := strings.Contains(name, ":") || strings.Contains(name, "password") // an edit's value, and what may begin with a space
		for i, value := range values {
			if values[i] = strings.ReplaceAll(value, "\r\n", "\n"); !exact && !strings.Contains(value, "\n") {
				values[i] = strings.TrimSpace(value)
			}
		}
	}
}

// keptAnswer is an answer that is given again to the same form.
type keptAnswer struct {
	Status int         `json:"status"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
}

const maxKeptAnswer = 1 << 20

// once runs handler for the first sending of a form, and repeats its answer to the others.
func (s *Server) once(c echo.Context, stamp views.Stamp, handler echo.HandlerFunc) error {
	r, response := c.Request(), c.Response()
	person, _ := identity.PersonFrom(r.Context())
	sending := s.store.Forms.Sending(person.ID, r.URL.Path, stamp.Nonce+" "+r.PostForm.Encode())
	// A second click ends the first one's connection, and must not cut its work short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 10*time.Minute)
	defer cancel()
	defer context.AfterFunc(s.draining, cancel)()
	c.SetRequest(r.WithContext(ctx))
	defer c.SetRequest(r)

	first, err := s.store.Forms.Begin(ctx, sending)
	if err != nil {
		return err
	}
	if first != nil {
		return answerAgain(c, first)
	}
	copied := &copyingWriter{ResponseWriter: response.Writer}
	response.Writer = copied
	defer func() { // after a panic too
		response.Writer = copied.ResponseWriter
		worked := response.Committed && response.Status < http.StatusBadRequest && copied.body.Len() <= maxKeptAnswer
		s.settle(context.WithoutCancel(ctx), sending, worked, keptAnswer{response.Status, response.Header(), copied.body.Bytes()})
	}()
	return handler(c)
}

func (s *Server) settle(ctx context.Context, sending forms.Sending, worked bool, answer keptAnswer) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	encoded, err := json.Marshal(answer)
	if worked && err == nil {
		err = s.store.Forms.Answer(ctx, sending, encoded)
	} else {
		err = s.store.Forms.Abandon(ctx, sending)
	}
	if err != nil {
		slog.Warn("cannot keep the answer to a form", "error", err) // a repeat is then refused, and never acts
	}
}

func answerAgain(c echo.Context, encoded []byte) error {
	var answer keptAnswer
	if err := json.Unmarshal(encoded, &answer); err != nil {
		return err
	}
	for _, name := range []string{"Location", "Set-Cookie", "Content-Type", "Content-Disposition"} {
		for _, value := range answer.Header.Values(name) {
			c.Response().Header().Add(name, value)
		}
	}
	c.Response().WriteHeader(answer.Status)
	_, err := c.Response().Write(answer.Body)
	return err
}

// copyingWriter keeps the start of what is written.
type copyingWriter struct {
	http.ResponseWriter
	body bytes.Buffer
}

func (w *copyingWriter) Write(p []byte) (int, error) {
	if w.body.Len() <= maxKeptAnswer {
		w.body.Write(p)
	}
	return w.ResponseWriter.Write(p)
}

func (w *copyingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

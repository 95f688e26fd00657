// Package api is the JSON API: each handler parses, calls the store and writes the answer.
package api

import (
	"time"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/readings"
)

// API holds what the handlers share.
type API struct {
	Store     *store.Store
	PublicURL string // with no trailing slash

	CredentialLife time.Duration // of what a login gives
}

const (
	keyName  = "key"
	bodyName = "body"
)

// SetBody hands over the request's whole body.
func SetBody(c echo.Context, body []byte) { c.Set(bodyName, body) }

func bodyOf(c echo.Context) []byte {
	body, _ := c.Get(bodyName).([]byte)
	return body
}

// SetKey notes the API key that the caller presented.
func SetKey(c echo.Context, k identity.Key) { c.Set(keyName, k) }

// key is the caller's API key. It is the zero Key when a person is calling.
func key(c echo.Context) identity.Key {
	k, _ := c.Get(keyName).(identity.Key)
	return k
}

// person is who is signed in, on a route that admits people as well as keys.
func person(c echo.Context) (identity.Person, bool) {
	return identity.PersonFrom(c.Request().Context())
}

// CallerID names the caller's key, or else the person who is signed in. It is empty for a stranger.
func CallerID(c echo.Context) string {
	if id := key(c).ID; id != "" {
		return id
	}
	p, _ := person(c)
	return p.ID
}

// reader is the caller's key, or else the person who is signed in.
func reader(c echo.Context) readings.Reader {
	if k := key(c); k.ID != "" {
		return readings.ByKey(k)
	}
	p, _ := person(c)
	return readings.ByPerson(p)
}

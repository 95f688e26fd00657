package handlers

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/views"
)

const flashCookie = "countersign_flash"

// redirect ends a post by sending the browser to path, where text is shown once unless it is empty.
func redirect(c echo.Context, path, text string) error {
	return redirectWith(c, path, views.Flash{Text: text})
}

// redirectWith is redirect for a message with a tone or a link.
func redirectWith(c echo.Context, path string, flash views.Flash) error {
	if flash.Text != "" {
		text := fmt.Sprintf("%.300s", flash.Text) // a cookie holds 4 kB
		kept := url.Values{"tone": {string(flash.Tone)}, "text": {text}, "link": {flash.Link}, "label": {flash.LinkText}}
		setFlash(c, kept.Encode(), 60)
	}
	return c.Redirect(http.StatusSeeOther, path)
}

// proposed ends a post that went through four eyes. An empty requestID means that the change was made.
func proposed(c echo.Context, requestID, path, done string) error {
	if requestID == "" {
		return redirect(c, path, done)
	}
	return awaiting(c, requestID, path, "Nothing has changed yet.")
}

// awaiting ends a post that has opened a request for a second admin.
func awaiting(c echo.Context, requestID, path, meanwhile string) error {
	return redirectWith(c, path, waiting(requestID, "Waiting for a second admin. "+meanwhile))
}

func waiting(requestID, text string) views.Flash {
	return views.Flash{Tone: views.Info, Text: text, Link: views.RequestURL(requestID), LinkText: "See the request"}
}

func takeFlash(c echo.Context) views.Flash {
	cookie, err := c.Cookie(flashCookie)
	// A script's reload of part of a page must not use up the message.
	if mode := c.Request().Header.Get("Sec-Fetch-Mode"); err != nil || mode != "" && mode != "navigate" {
		return views.Flash{}
	}
	setFlash(c, "", -1)
	kept, _ := url.ParseQuery(cookie.Value)
	flash := views.Flash{Tone: views.Tone(kept.Get("tone")), Text: kept.Get("text"), LinkText: kept.Get("label")}
	if link := kept.Get("link"); link != "" {
		flash.Link = LocalPath(link)
	}
	return flash
}

func setFlash(c echo.Context, value string, seconds int) {
	c.SetCookie(&http.Cookie{
		Name: flashCookie, Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, Secure: c.Scheme() == "https", SameSite: http.SameSiteLaxMode,
	})
}

package app

import (
	"fmt"
	"net"
	"net/url"
	"strings"
)

// publicURL is the origin at which people reach us: the one given, or else the address that we listen on.
// The demo goes by the name localhost, since browsers offer no passkeys at an IP address.
func publicURL(given string, listening net.Addr, demo bool) (*url.URL, error) {
	if given == "" {
		host, port, _ := net.SplitHostPort(listening.String())
		if net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		if demo && (host == "127.0.0.1" || host == "::1") {
			host = "localhost"
		}
		given = "http://" + net.JoinHostPort(host, port)
	}
	u, err := url.Parse(strings.ToLower(strings.TrimRight(strings.TrimSpace(given), "/")))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host {
		return nil, fmt.Errorf("--public-url must be like https://countersign.example.com, with no path; it is %q", given)
	}
	return u, nil
}

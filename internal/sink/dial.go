package sink

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"
)

// answerTimeout bounds one exchange with a service, from dialling to its answer.
const answerTimeout = 20 * time.Second

var (
	// Cloud metadata services that live outside the link-local ranges.
	metadataAddresses = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("100.100.100.200")}
	nat64             = netip.MustParsePrefix("64:ff9b::/96")
	sharedAddresses   = netip.MustParsePrefix("100.64.0.0/10")
)

// checkAddress refuses addresses at which no receiver lives, and clear text outside private networks.
func checkAddress(ip netip.Addr, unencrypted bool) error {
	ip = ip.WithZone("").Unmap()
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	switch {
	case ip.IsLinkLocalUnicast() || slices.Contains(metadataAddresses, ip):
		return fail(Pause, "%s is a link-local or cloud metadata address, which is never contacted.", ip)
	case ip.IsMulticast() || ip.IsUnspecified():
		return fail(Pause, "%s is not the address of one host.", ip)
	case unencrypted && !ip.IsLoopback() && !ip.IsPrivate() && !sharedAddresses.Contains(ip):
		return fail(Pause, "%s is a public address, so the connection must use TLS.", ip)
	}
	return nil
}

// dialer checks each address after the name is resolved, so DNS cannot steer it elsewhere.
func dialer(u *url.URL) *net.Dialer {
	return &net.Dialer{
		Timeout: answerTimeout,
		Control: func(_, address string, _ syscall.RawConn) error {
			resolved, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return checkAddress(resolved.Addr(), unencrypted(u))
		},
	}
}

func hostPort(u *url.URL, defaultPort string) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))
}

// transportTo uses the environment's proxy only for TLS, since plain text must stay on a private network.
func transportTo(u *url.URL) *http.Transport {
	transport := &http.Transport{DialContext: dialer(u).DialContext, TLSHandshakeTimeout: answerTimeout, IdleConnTimeout: 30 * time.Second}
	if !unencrypted(u) {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return transport
}

package socket

import (
	"net"
	"testing"

	"golang.org/x/net/nettest"
)

func TestDirectBehavesAsAnyConnection(t *testing.T) {
	nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
		listener, err := nettest.NewLocalListener("tcp")
		if err != nil {
			return nil, nil, nil, err
		}
		defer listener.Close()
		if c1, err = net.Dial("tcp", listener.Addr().String()); err != nil {
			return nil, nil, nil, err
		}
		if c2, err = listener.Accept(); err != nil {
			return nil, nil, nil, err
		}
		return Direct(c1), Direct(c2), func() { _, _ = c1.Close(), c2.Close() }, nil
	})
}

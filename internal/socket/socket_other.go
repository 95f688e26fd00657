//go:build !linux

package socket

import (
	"net"
	"syscall"
)

func direct(conn net.Conn, _ syscall.RawConn) net.Conn { return conn }

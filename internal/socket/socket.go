// Package socket spares a busy server's connections the Go scheduler's watch over system calls.
//
// The scheduler assumes that any call may block. While calls are frequent, it wakes a thread every 20 µs to look
// for slow ones, and hands their processors to other threads. Go's sockets never block, so for them this is wasted:
// about a tenth of two cores when records come one to a request.
package socket

import (
	"net"
	"syscall"
)

// Direct returns conn with a cheaper Read and Write, where the system allows.
func Direct(conn net.Conn) net.Conn {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			return direct(conn, raw)
		}
	}
	return conn
}

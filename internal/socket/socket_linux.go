package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

type directConn struct {
	net.Conn
	raw syscall.RawConn
}

func direct(conn net.Conn, raw syscall.RawConn) net.Conn { return &directConn{conn, raw} }

func call(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))) //nolint:gosec // the kernel's own signature
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0 //nolint:gosec // at most len(p)
}

func (c *directConn) Read(p []byte) (int, error) {
	var read struct {
		n     int
		errno syscall.Errno
	}
	err := c.raw.Read(func(fd uintptr) (done bool) {
		read.n, read.errno = call(syscall.SYS_READ, fd, p)
		return read.errno != syscall.EAGAIN || len(p) == 0
	})
	switch {
	case err != nil || len(p) == 0:
		return 0, err
	case read.errno != 0:
		return 0, &net.OpError{Op: "read", Net: c.LocalAddr().Network(), Addr: c.RemoteAddr(), Err: os.NewSyscallError("read", read.errno)}
	case read.n == 0:
		return 0, io.EOF
	}
	return read.n, nil
}

// Write leaves what does not fit at once, and any failure, to the connection's own.
func (c *directConn) Write(p []byte) (int, error) {
	var n int
	_ = c.raw.Write(func(fd uintptr) (done bool) {
		n, _ = call(syscall.SYS_WRITE, fd, p)
		return true
	})
	if n == len(p) {
		return n, nil
	}
	more, err := c.Conn.Write(p[n:])
	return n + more, err
}

//go:build linux || darwin

package dispatch

import (
	"errors"
	"net"
	"syscall"
)

// closedByPeer reports whether the other end has closed conn. It takes no
// byte from it and never blocks.
func closedByPeer(conn net.Conn) (closed bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		n, _, err := syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		closed = n == 0 && err == nil || errors.Is(err, syscall.ECONNRESET)
	})
	return closed || errors.Is(err, net.ErrClosed)
}

//go:build !linux && !darwin

package dispatch

import "net"

// closedByPeer cannot peek here, so net/http alone notices closed connections.
func closedByPeer(net.Conn) bool { return false }

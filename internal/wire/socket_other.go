//go:build !linux

package wire

import (
	"errors"
	"net"
)

// Only Linux has a tuned path, so no socket is ever made here.
type socket struct{ net.Conn }

func openSocket(net.Conn, bool) *socket { return nil }

func (*socket) read([]byte) (int, int64, error) { return 0, 0, errors.ErrUnsupported }
func (*socket) tryWrite([]byte) int             { return 0 }
func (*socket) pump(*Conn, Sink) bool           { return false }
func (*socket) joinCrowd()                      {}
func (*socket) hungUp() bool                    { return false }

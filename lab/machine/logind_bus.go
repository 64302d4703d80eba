package machine

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"syscall"

	"github.com/godbus/dbus/v5"

	"crib/internal/guard"
)

const (
	busGUID      = "00000000000000000000000063726962" // any 16 bytes, in hex
	serialOffset = 8                                  // in an encoded message
)

// busConn is the bus's end of a D-Bus connection. godbus has only the client's, but it codes the messages.
type busConn struct {
	socket *net.UnixConn
	in     *bufio.Reader

	mu     sync.Mutex // held while a message is sent
	serial uint32
}

// serveBus calls serve for each client, once that has authenticated.
func serveBus(listener net.Listener, serve func(*busConn) error) error {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return err
		}
		guard.Go(func() {
			defer socket.Close()
			conn := &busConn{socket: socket.(*net.UnixConn), in: bufio.NewReader(socket)}
			err := conn.authenticate()
			if err == nil {
				err = serve(conn)
			}
			if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
				slog.Warn("logind drops a client", "error", err)
			}
		})
	}
}

// authenticate answers the lines of text that open a connection. The socket's mode has already said who may.
func (c *busConn) authenticate() error {
	for {
		text, err := c.in.ReadSlice('\n')
		if err != nil {
			return err
		}
		var answer string
		switch line := strings.Trim(string(text), "\x00\r\n"); {
		case line == "BEGIN":
			return nil
		case line == "AUTH EXTERNAL":
			answer = "DATA"
		case strings.HasPrefix(line, "AUTH EXTERNAL "), strings.HasPrefix(line, "DATA"):
			answer = "OK " + busGUID
		case line == "NEGOTIATE_UNIX_FD":
			answer = "AGREE_UNIX_FD"
		default:
			answer = "REJECTED EXTERNAL" // which lists the mechanisms to try
		}
		if _, err := io.WriteString(c.socket, answer+"\r\n"); err != nil {
			return err
		}
	}
}

// receive returns the client's next call.
func (c *busConn) receive() (*dbus.Message, error) {
	for {
		message, err := dbus.DecodeMessage(c.in)
		if err != nil || message.Type == dbus.TypeMethodCall {
			return message, err
		}
	}
}

// methodOf returns a call's interface and member, joined by a dot.
func methodOf(call *dbus.Message) string {
	return fmt.Sprintf("%v.%v", call.Headers[dbus.FieldInterface].Value(), call.Headers[dbus.FieldMember].Value())
}

type busHeaders = map[dbus.HeaderField]dbus.Variant

func (c *busConn) reply(call *dbus.Message, body ...any) error {
	return c.send(dbus.TypeMethodReply, busHeaders{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}, body...)
}

func (c *busConn) refuse(call *dbus.Message, why string) error {
	return c.send(dbus.TypeError, busHeaders{
		dbus.FieldReplySerial: dbus.MakeVariant(call.Serial()),
		dbus.FieldErrorName:   dbus.MakeVariant("org.freedesktop.DBus.Error.UnknownMethod"),
	}, why)
}

func (c *busConn) signal(path dbus.ObjectPath, iface, member string, body ...any) error {
	return c.send(dbus.TypeSignal, busHeaders{
		dbus.FieldPath:      dbus.MakeVariant(path),
		dbus.FieldInterface: dbus.MakeVariant(iface),
		dbus.FieldMember:    dbus.MakeVariant(member),
	}, body...)
}

// send writes one message, along with any descriptors in its body.
func (c *busConn) send(kind dbus.Type, headers busHeaders, body ...any) error {
	message := dbus.Message{Type: kind, Headers: headers, Body: body}
	if len(body) > 0 {
		headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(body...))
	}
	count, err := message.CountFds()
	if err != nil {
		return err
	}
	if count > 0 {
		headers[dbus.FieldUnixFDs] = dbus.MakeVariant(uint32(count))
	}
	var data bytes.Buffer
	fds, err := message.EncodeToWithFDs(&data, binary.LittleEndian)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serial++
	binary.LittleEndian.PutUint32(data.Bytes()[serialOffset:], c.serial) // godbus lets only its own client set it
	_, _, err = c.socket.WriteMsgUnix(data.Bytes(), syscall.UnixRights(fds...), nil)
	return err
}

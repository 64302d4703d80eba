package unotify

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// The kernel's struct seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notification struct {
		ID     uint64
		Thread uint32
		_      uint32
		Number int32
		_      uint32
		_      uint64
		Args   [6]uint64
	}
	response struct {
		ID    uint64
		Value int64
		_     int32
		Flags uint32
	}
	addFD struct {
		ID       uint64
		Flags    uint32
		Source   uint32
		Target   uint32
		NewFlags uint32
	}
)

// Call is a system call in which a thread waits.
type Call struct {
	notification
	listener *listener
	answered bool
}

// Proc returns a path in the waiting thread's folder of /proc.
func (c *Call) Proc(name string) string { return filepath.Join(fmt.Sprint("/proc/", c.Thread), name) }

// Path reads the path at an address of the program's.
func (c *Call) Path(address uint64) (string, error) {
	memory, err := os.Open(c.Proc("mem"))
	if err != nil {
		return "", err
	}
	defer memory.Close()
	buffer := make([]byte, unix.PathMax)
	n, err := memory.ReadAt(buffer, int64(address)) // stops short at the end of a mapping
	if n == 0 {
		return "", err
	}
	return unix.ByteSliceToString(buffer[:n]), nil
}

// Read fills a struct from an address of the program's.
func (c *Call) Read(address uint64, value any) error {
	memory, err := os.Open(c.Proc("mem"))
	if err != nil {
		return err
	}
	defer memory.Close()
	return binary.Read(io.NewSectionReader(memory, int64(address), int64(binary.Size(value))), binary.NativeEndian, value)
}

// ReturnData writes data at an address of the program's, and makes the call return 0.
func (c *Call) ReturnData(address uint64, data []byte) error {
	memory, err := os.OpenFile(c.Proc("mem"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	c.listener.answering.Lock()
	defer c.listener.answering.Unlock()
	if !c.waits() { // which also shows that the thread's id had not gone to another by the open
		return nil
	}
	if _, err := memory.WriteAt(data, int64(address)); err != nil {
		return err
	}
	return c.sendLocked(response{})
}

// ReturnFile makes the call return a new descriptor, from which the program can read content.
// What it writes there is lost.
func (c *Call) ReturnFile(content string) error {
	fd, err := unix.MemfdCreate("crib", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if _, err := unix.Pwrite(fd, []byte(content), 0); err != nil {
		return err
	}
	// SECCOMP_ADDFD_FLAG_SEND would save a step. But if a signal interrupted it here, as Go's
	// runtime may, the call could return 0, which the program would take for its descriptor.
	request := addFD{ID: c.ID, Source: uint32(fd), NewFlags: unix.O_CLOEXEC}
	theirs, err := ioctl(c.listener.fd, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request)
	if err != nil {
		return err
	}
	c.listener.answering.Lock()
	defer c.listener.answering.Unlock()
	return c.sendLocked(response{Value: int64(theirs)})
}

// SocketPath returns the path of the unix socket that a connect(2) or a bind(2) names, or "" for any other address.
func (c *Call) SocketPath() (string, error) {
	var family uint16
	if err := c.Read(c.Args[1], &family); err != nil || family != unix.AF_UNIX {
		return "", err
	}
	path, err := c.Path(c.Args[1] + 2)
	return path[:min(uint64(len(path)), c.Args[2]-2)], err // the longest has no NUL at its end
}

// ReturnSocket puts a socket of the caller's in place of the program's, and makes the call return 0.
func (c *Call) ReturnSocket(fd int) error {
	request := addFD{
		ID: c.ID, Flags: unix.SECCOMP_ADDFD_FLAG_SETFD,
		Source: uint32(fd), Target: uint32(c.Args[0]), NewFlags: unix.O_CLOEXEC,
	}
	if _, err := ioctl(c.listener.fd, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request); err != nil {
		return err
	}
	c.listener.answering.Lock()
	defer c.listener.answering.Unlock()
	return c.sendLocked(response{})
}

func (c *Call) proceedUnlessAnswered() {
	if c.answered {
		return
	}
	c.listener.answering.Lock()
	defer c.listener.answering.Unlock()
	_ = c.sendLocked(response{Flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}) // fails if the call is withdrawn
}

func (c *Call) sendLocked(r response) error {
	r.ID = c.ID
	_, err := ioctl(c.listener.fd, unix.SECCOMP_IOCTL_NOTIF_SEND, &r)
	c.answered = err == nil
	return err
}

// waits reports whether the thread is still in the call.
func (c *Call) waits() bool {
	_, err := ioctl(c.listener.fd, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.ID)
	return err == nil
}

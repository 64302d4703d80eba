package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"

	"crib/internal/cause"
	"crib/sandbox/api"
	"crib/sandbox/initproc"
)

// ReadConfig returns the launcher's Config, and the socket for the Report.
func ReadConfig() (config api.Config, launcher *os.File, err error) {
	fd := uintptr(SocketFD)
	if os.Args[0] == AddedName { // it has the binary first, as all do that a node starts
		fd = initproc.BinaryFD + 1
	}
	launcher = os.NewFile(fd, "launcher")
	if err := json.NewDecoder(launcher).Decode(&config); err != nil {
		return config, nil, fmt.Errorf("read the launcher's configuration: %w", err)
	}
	return config, launcher, nil
}

// Report tells a role's parent that it is ready, or why it will not be, and closes the socket.
func Report(parent io.WriteCloser, failure error) {
	defer parent.Close()
	_ = json.NewEncoder(parent).Encode(cause.Export(failure)) // fails only if the parent has gone
}

// AwaitReport returns the error that the child gave to Report.
func AwaitReport(child io.Reader) error {
	var failure *cause.Remote
	if err := json.NewDecoder(child).Decode(&failure); err != nil {
		return errors.New(`it ended without a word; see "crib logs"`)
	}
	return failure.Err()
}

// Listen opens one of the sandbox's sockets. It can safely replace an old socket file,
// because the sandbox's lock shows that no other node is running.
func Listen(socket string) (net.Listener, error) {
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(socket, 0o600)
}

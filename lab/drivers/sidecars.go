package drivers

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"crib/cri/client"
	"crib/internal/guard"
	"crib/internal/rpc"
)

// A CSI driver's sidecars call it too, and only they call its identity service. Their system calls are out of reach.
// So once a driver listens, its socket changes places with one of the tap's, for as long as its process lives.

const (
	pluginsDir = "/var/lib/kubelet/plugins"
	// asideDir has the drivers' own sockets meanwhile, each named for its path. A rename cannot leave the file system.
	asideDir = "/var/lib/kubelet/crib-sockets"
	// greetTimeout is how long a driver may take from bind(2) until it answers.
	greetTimeout = 30 * time.Second
)

// WatchSidecars comes before each kubelet that can have a CSI driver, whose folder may be a new one.
func (s *Set) WatchSidecars() error {
	if err := errors.Join(os.MkdirAll(pluginsDir, 0o750), os.MkdirAll(asideDir, 0o700)); err != nil {
		return err
	}
	if s.watcher == nil {
		putBack()
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return fmt.Errorf("watch for CSI drivers: %w", err)
		}
		s.watcher = watcher
		guard.Go(s.followFolders)
	}
	s.lookAt(pluginsDir)
	return nil
}

// putBack undoes what an earlier process has left, which was killed.
func putBack() {
	entries, _ := os.ReadDir(asideDir) // it has just been made
	for _, entry := range entries {
		aside := filepath.Join(asideDir, entry.Name())
		path, _ := url.PathUnescape(entry.Name())
		if listenerAt(aside) == 0 || listenerAt(pluginsDir+path) != 0 || os.Rename(aside, pluginsDir+path) != nil {
			_ = os.Remove(aside) // its driver has ended, or has made another
		}
	}
}

func (s *Set) followFolders() {
	for {
		select {
		case event := <-s.watcher.Events:
			if event.Has(fsnotify.Create) {
				s.lookAt(event.Name)
			}
		case err := <-s.watcher.Errors:
			slog.Warn("the folders of drivers are read again, since events were lost", "error", err)
			s.lookAt(pluginsDir)
		}
	}
}

// lookAt takes the sockets in pluginsDir and in each folder there. Deeper down are mounted volumes.
func (s *Set) lookAt(path string) {
	info, err := os.Lstat(path)
	switch {
	case err != nil: // it has gone again
	case info.Mode().Type() == fs.ModeSocket:
		guard.Go(func() {
			if err := s.standIn(path); err != nil {
				slog.Warn("the calls of a CSI driver's sidecars are not traced", "socket", path, "error", err)
			}
		})
	case info.IsDir() && (path == pluginsDir || filepath.Dir(path) == pluginsDir):
		_ = s.watcher.Add(path) // it fails if the folder has gone
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			s.lookAt(filepath.Join(path, entry.Name()))
		}
	}
}

// standIn relays the connections to a socket until its driver ends. It leaves any socket alone but a CSI driver's.
func (s *Set) standIn(path string) error {
	name, pid := greet(path)
	if name == "" {
		return nil
	}
	process, err := openProcess(pid)
	if err != nil {
		return err
	}
	defer process.Close()
	listener, err := s.swap(path, name)
	if listener == nil {
		return err
	}
	guard.Go(func() {
		defer listener.Close() // so the socket refuses, as the driver's own would
		_ = awaitEnd(process)
	})
	for {
		caller, err := listener.AcceptUnix()
		if err != nil {
			return nil // it is closed
		}
		driver, err := dial(asideOf(path))
		if err != nil {
			caller.Close()
			continue
		}
		callerPID, _ := rpc.PeerPID(caller)
		s.startRelay(caller, callerPID, driver, path)
	}
}

// greet returns the name and the pid of the CSI driver at a socket, or nothing.
func greet(path string) (name string, pid int) {
	ctx, cancel := context.WithTimeout(context.Background(), greetTimeout)
	defer cancel()
	for pause := time.Millisecond; pid == 0 && pause < time.Second; pause *= 2 { // listen(2) follows bind(2) at once
		if pid = listenerAt(path); pid == 0 {
			time.Sleep(pause)
		}
	}
	if pid == 0 || pid == os.Getpid() {
		return "", 0
	}
	conn, _ := client.Dial(path) // only bad options fail
	defer conn.Close()
	info, _ := csi.NewIdentityClient(conn).GetPluginInfo(ctx, &csi.GetPluginInfoRequest{}) // a DRA driver refuses
	return info.GetName(), pid
}

// swap returns the listener that is now at path, or nil if one of the tap's was there already.
func (s *Set) swap(path, name string) (*net.UnixListener, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pid := listenerAt(path); pid == 0 || pid == os.Getpid() {
		return nil, nil
	}
	const short = asideDir + "/new" // the address of a socket has only 108 bytes
	var own unix.Stat_t
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	err = errors.Join(unix.Stat(path, &own), unix.Chmod(short, own.Mode), unix.Chown(short, int(own.Uid), int(own.Gid)),
		os.Rename(short, asideOf(path)))
	if err == nil {
		err = unix.Renameat2(unix.AT_FDCWD, asideOf(path), unix.AT_FDCWD, path, unix.RENAME_EXCHANGE)
	}
	if err != nil {
		listener.Close()
		return nil, err
	}
	s.names[path] = name
	return listener, nil
}

func asideOf(path string) string {
	return filepath.Join(asideDir, url.PathEscape(strings.TrimPrefix(path, pluginsDir)))
}

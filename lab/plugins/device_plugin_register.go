package plugins

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"crib/internal/guard"
)

const (
	connectTimeout = 30 * time.Second
	retryInterval  = time.Second
)

// startDevicePlugin writes the CDI spec and listens. It returns the plugin's main loop.
func startDevicePlugin(p *plugin) (run func(context.Context), err error) {
	all, _ := p.devices.list()
	var described []cdispec.Device
	for _, device := range all {
		described = append(described, p.devices.cdiDevice(device.id(), device))
	}
	if err := writeCDISpec(p.fileName(), p.devices.name, described); err != nil {
		return nil, err
	}
	// Watch first, so that no kubelet can delete the plugin's socket unseen.
	watcher, err := watchFolder(deviceplugin.DevicePluginPath)
	if err != nil {
		return nil, fmt.Errorf("watch for the kubelet's socket: %w", err)
	}
	d := devicePlugin{plugin: p}
	stop, err := p.serve(d.addServices)
	if err != nil {
		watcher.Close()
		return nil, err
	}
	return func(ctx context.Context) {
		d.registerWithEachKubelet(ctx, watcher, stop)
		guard.Go(func() { watcher.Close() }) // the kernel takes some milliseconds, and a reboot need not wait
	}, nil
}

func watchFolder(path string) (*fsnotify.Watcher, error) {
	if err := os.MkdirAll(path, 0o750); err != nil {
		return nil, err
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	if err := watcher.Add(path); err != nil {
		watcher.Close()
		return nil, err
	}
	return watcher, nil
}

// registerWithEachKubelet does what every device plugin must. A kubelet that starts deletes all the
// sockets in the folder and then makes its own, and a plugin that sees this listens and registers anew.
func (p devicePlugin) registerWithEachKubelet(ctx context.Context, watcher *fsnotify.Watcher, stop func()) {
	for {
		attempts, cancel := context.WithCancel(ctx)
		guard.Go(func() { p.registerUntilAccepted(attempts) })
		awaitKubeletSocket(ctx, watcher)
		cancel()
		stop()
		if ctx.Err() != nil {
			return
		}
		var err error
		stop, err = p.serve(p.addServices)
		if err != nil {
			p.report(err) // the next kubelet's start finds the socket missing, and starts the plugin again
			return
		}
	}
}

// awaitKubeletSocket returns when a new one has been made, or ctx ends.
func awaitKubeletSocket(ctx context.Context, watcher *fsnotify.Watcher) {
	for {
		select {
		case event := <-watcher.Events:
			if event.Name == deviceplugin.KubeletSocket && event.Has(fsnotify.Create) {
				return
			}
		case err := <-watcher.Errors: // events were lost, and that one may be among them
			slog.Warn("cannot follow the kubelet's folder; registering anew", "error", err)
			return
		case <-ctx.Done():
			return
		}
	}
}

func (p devicePlugin) registerUntilAccepted(ctx context.Context) {
	for {
		err := p.register(ctx)
		if ctx.Err() != nil {
			return
		}
		p.report(err)
		if err == nil {
			return
		}
		time.Sleep(retryInterval)
	}
}

func (p devicePlugin) register(ctx context.Context) error {
	// The socket appears a moment before the kubelet listens on it. Try again soon, since
	// the kubelet is about to admit its pods, and fails those whose plugin has not registered.
	soon := backoff.Config{BaseDelay: time.Millisecond, Multiplier: 2, MaxDelay: retryInterval}
	conn, err := grpc.NewClient("unix://"+deviceplugin.KubeletSocket,
		grpc.WithContextDialer(p.dialKubelet), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: soon, MinConnectTimeout: connectTimeout}))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = deviceplugin.NewRegistrationClient(conn).Register(ctx, &deviceplugin.RegisterRequest{
		Version: deviceplugin.Version, Endpoint: filepath.Base(p.socket()),
		ResourceName: p.devices.name, Options: devicePluginOptions(),
	}, grpc.WaitForReady(true))
	if err != nil {
		return fmt.Errorf("register with the kubelet: %w", err)
	}
	return nil
}

// dialKubelet fails if the kubelet is newer than the plugin's socket, which it has then deleted and could not call.
func (p devicePlugin) dialKubelet(ctx context.Context, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", deviceplugin.KubeletSocket)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(p.socket()); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

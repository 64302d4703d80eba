package ports

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rootless-containers/rootlesskit/v3/pkg/port"
	"github.com/rootless-containers/rootlesskit/v3/pkg/port/builtin"
	"github.com/rootless-containers/rootlesskit/v3/pkg/port/builtin/opaque"
)

// driver runs both halves of RootlessKit's builtin port driver. The parent
// accepts in the user's network; the child dials in the node's and passes the
// socket back; the parent splices the two.
type driver struct {
	parent port.ParentDriver
	child  port.ChildDriver
	node   string
	adding sync.Mutex
}

func startDriver(node, stateDir string) (*driver, error) {
	// The driver logs every removed port and every refused connection.
	log := slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug).Writer()
	const keepSourceAddress = false // that would run nft and ip
	parent, err := builtin.NewParentDriver(log, stateDir, keepSourceAddress, "")
	if err != nil {
		return nil, err
	}
	d := &driver{parent: parent, child: builtin.NewChildDriver(log), node: node}
	ready, failed := make(chan struct{}, 1), make(chan error, 1)
	go func() { failed <- d.run(ready) }()
	select {
	case err := <-failed:
		return nil, err
	case <-ready:
	}
	// The child gives up at any failed accept, as when descriptors run out for a moment.
	go func() {
		for err := <-failed; ; err = d.run(make(chan struct{}, 1)) {
			slog.Error("restarting the port driver", "error", err)
			time.Sleep(time.Second)
		}
	}()
	return d, nil
}

// run returns when either half fails. Published ports outlive it.
func (d *driver) run(ready chan struct{}) error {
	settings := d.parent.OpaqueForChild()
	if err := os.Remove(settings[opaque.SocketPath]); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	quit, failed := make(chan struct{}), make(chan error, 2)
	defer close(quit)
	go func() { failed <- d.parent.RunParentDriver(ready, quit, nil) }()
	go func() { failed <- d.child.RunChildDriver(settings, quit, d.node) }()
	return <-failed
}

func (d *driver) add(f Forward) (stop func() error, err error) {
	ctx := context.Background()
	spec := port.Spec{
		Proto:      f.Protocol,
		ParentIP:   f.Listen.Addr().String(),
		ParentPort: int(f.Listen.Port()),
		ChildIP:    f.Target.Addr().String(),
		ChildPort:  int(f.Target.Port()),
	}
	// The driver reports a clash with one of its own ports only as text, so look first.
	d.adding.Lock()
	defer d.adding.Unlock()
	published, err := d.parent.ListPorts(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(published, func(s port.Status) bool {
		return s.Spec.ParentIP == spec.ParentIP && s.Spec.ParentPort == spec.ParentPort
	}) {
		return nil, syscall.EADDRINUSE
	}
	status, err := d.parent.AddPort(ctx, spec)
	if err != nil {
		return nil, err
	}
	return func() error { return d.parent.RemovePort(ctx, status.ID) }, nil
}

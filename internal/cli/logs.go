package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) logs() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:     "logs",
		Short:   "Show the log of the node and the server",
		Long:    "Show the log of the node and the server. For a container's log, use \"crictl logs\".",
		Example: "  crib logs -f",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			if !follow {
				stop()
			}
			err := copyLog(ctx, cmd.OutOrStdout(), a.layout.Log(), 0)
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("sandbox %q has no log: it has never run", a.name)
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep showing new lines")
	return cmd
}

// copyLog copies a file from offset on, and what is added to it until ctx ends.
func copyLog(ctx context.Context, out io.Writer, path string, offset int64) error {
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	defer log.Close()
	if offset <= fileSize(path) { // else it is a new file
		if _, err := log.Seek(offset, io.SeekStart); err != nil {
			return err
		}
	}
	for {
		last := ctx.Err() != nil
		if _, err := io.Copy(out, log); err != nil || last {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
}

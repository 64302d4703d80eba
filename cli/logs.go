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
	return a.logCommand(&cobra.Command{
		Use:     "logs",
		Short:   "Show the log of the node and the server",
		Long:    "Show the log of the node and the server. For a container's log, use \"crictl logs\".",
		Example: "  crib logs -f",
		Args:    cobra.NoArgs,
	}, func([]string) (string, error) { return a.layout.Log(), nil })
}

// logCommand makes cmd print a log, and gives it --follow. file returns the path of the log.
func (a *app) logCommand(cmd *cobra.Command, file func(args []string) (string, error)) *cobra.Command {
	follow := cmd.Flags().BoolP("follow", "f", false, "keep showing new lines")
	cmd.RunE = a.action(func(cmd *cobra.Command, args []string) error {
		a.stopWatchdog() // the log of a node that hangs is the most useful one
		path, err := file(args)
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		if !*follow {
			stop() // so copyLog returns at the end of the file
		}
		err = copyLog(ctx, cmd.OutOrStdout(), path, 0)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("there is no log at %s: it has never run", path)
		}
		return err
	})
	return cmd
}

// copyLog copies a file from offset on, and what is added to it until ctx ends.
func copyLog(ctx context.Context, out io.Writer, path string, offset int64) error {
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	defer log.Close()
	// A file shorter than offset is a new log, which is read from its start.
	if offset <= fileSize(path) {
		if _, err := log.Seek(offset, io.SeekStart); err != nil {
			return err
		}
	}
	for {
		last := ctx.Err() != nil // checked before the copy, so that the final lines are not missed
		if _, err := io.Copy(out, log); err != nil || last {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// fileSize returns 0 for a file that is missing or cannot be examined.
func fileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return info.Size()
	}
	return 0
}

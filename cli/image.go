package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"crib/cri/intake"
	"crib/images"
)

func (a *app) image() *cobra.Command {
	cmd := group("image", "Pull and load images; crictl lists and removes them", "  crib image pull busybox")
	cmd.AddCommand(a.imagePull(), a.imageLoad())
	return cmd
}

func (a *app) imagePull() *cobra.Command {
	sandbox := newSandboxFlags()
	cmd := &cobra.Command{
		Use:     "pull [flags] IMAGE",
		Short:   "Pull an image from its registry",
		Long:    "Pull an image from its registry, and print its id and tags. It starts the sandbox if need be.",
		Example: "  crib image pull busybox",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			if err := a.startIfDown(cmd, sandbox); err != nil {
				return err
			}
			pulled, err := a.pull(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printImages(cmd.OutOrStdout(), pulled)
		}),
	}
	sandbox.add(cmd)
	return cmd
}

func (a *app) pull(ctx context.Context, image string) ([]intake.Image, error) {
	var bars progressBars
	defer bars.finish()
	return intake.Pull(ctx, a.layout.ImageSocket(), image, func(p images.Progress) {
		bars.show(fmt.Sprintf("%.12s", strings.TrimPrefix(p.Layer, "sha256:")), p.Done, p.Total)
	})
}

func (a *app) imageLoad() *cobra.Command {
	sandbox := newSandboxFlags()
	cmd := &cobra.Command{
		Use:   "load [flags] [FILE|DIR|-]",
		Short: "Load images that Docker or Podman saved, or an OCI layout",
		Long: "Load the images in a \"docker save\" or \"podman save\" archive or an OCI layout, " +
			"and print their ids and tags.\n" +
			"With no argument or with -, it reads stdin. It starts the sandbox if need be.",
		Example: "  docker save app:dev | crib image load\n  crib image load app.tar.gz",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) (err error) {
			source := os.Stdin
			if len(args) == 1 && args[0] != "-" {
				source, err = os.Open(args[0])
				if err != nil {
					return err
				}
				defer source.Close()
			}
			if isTerminal(source) {
				return usageError(errors.New(
					"cannot load images from a terminal: name a file or a folder, or pipe an archive in"))
			}
			if err := a.startIfDown(cmd, sandbox); err != nil {
				return err
			}
			loaded, err := intake.Load(cmd.Context(), a.layout.ImageSocket(), source)
			if err != nil {
				return err
			}
			return printImages(cmd.OutOrStdout(), loaded)
		}),
	}
	sandbox.add(cmd)
	return cmd
}

func printImages(out io.Writer, list []intake.Image) error {
	for _, image := range list {
		line := strings.Join(append([]string{image.ID}, image.Tags...), " ")
		if _, err := fmt.Fprintln(out, printable(line)); err != nil {
			return err
		}
	}
	return nil
}

package cli

import (
	"context"
	"fmt"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/images"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// tryContainer runs a container, and an exec in it, in a sandbox that is deleted afterwards.
func tryContainer(ctx context.Context, beside layout.Layout) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return launch.Throwaway(ctx, api.Config{Layout: beside}, func(l layout.Layout) error {
		conn, err := client.Dial(l.CRISocket())
		if err != nil {
			return err
		}
		defer conn.Close()
		return client.Plain(runAndExec(ctx, conn))
	})
}

func runAndExec(ctx context.Context, conn *client.CRI) error {
	image := &cri.ImageSpec{Image: images.HostImage}
	if _, err := conn.PullImage(ctx, &cri.PullImageRequest{Image: image}); err != nil {
		return err
	}
	pod, err := conn.RunPodSandbox(ctx, &cri.RunPodSandboxRequest{Config: &cri.PodSandboxConfig{
		Metadata: &cri.PodSandboxMetadata{Name: "doctor", Namespace: "default", Uid: "doctor"},
	}})
	if err != nil {
		return err
	}
	created, err := conn.CreateContainer(ctx, &cri.CreateContainerRequest{
		PodSandboxId: pod.GetPodSandboxId(),
		Config: &cri.ContainerConfig{
			Metadata: &cri.ContainerMetadata{Name: "shell"}, Image: image,
			Command: []string{"/bin/sh"}, Stdin: true, // it waits for input
		},
	})
	if err != nil {
		return err
	}
	id := created.GetContainerId()
	if _, err := conn.StartContainer(ctx, &cri.StartContainerRequest{ContainerId: id}); err != nil {
		return err
	}
	result, err := conn.ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: id, Cmd: []string{"/bin/sh", "-c", "echo ok"}})
	if err != nil {
		return err
	}
	if string(result.GetStdout()) != "ok\n" {
		return fmt.Errorf("its shell exited with %d, and said %q", result.GetExitCode(), result.GetStderr())
	}
	return nil
}

package cli

import (
	"context"
	"fmt"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/images"
	"crib/lab/fastforward"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/doctor"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// trySandbox runs a container, and an exec in it, in a sandbox that is deleted afterwards. It then tries fast time.
func trySandbox(ctx context.Context, beside layout.Layout) []doctor.Finding {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var timeErr error
	err := launch.Throwaway(ctx, api.Config{Layout: beside}, func(l layout.Layout) error {
		conn, err := client.Dial(l.CRISocket())
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := runAndExec(ctx, conn); err != nil {
			return client.Plain(err)
		}
		timeErr = fastforward.SetTime(ctx, l, spec.Fast)
		return nil
	})
	if err != nil {
		return []doctor.Finding{doctor.Container(err)}
	}
	return []doctor.Finding{doctor.Container(nil), doctor.FastTime(timeErr)}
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

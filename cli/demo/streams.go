package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/internal/streamclient"
)

func (t *tour) exec(ctx context.Context) error {
	t.explain("Exec", "The call only returns a one-use URL. The client upgrades that to SPDY, with a stream for each of\n"+
		"   stdin, stdout and the exit status.")
	const script = `read word; echo "$word from $HOSTNAME"; exit 7`
	reply, err := t.Exec(ctx, &cri.ExecRequest{
		ContainerId: t.container, Cmd: []string{"sh", "-c", script}, Stdin: true, Stdout: true,
	})
	if err != nil {
		return err
	}
	var output strings.Builder
	options := remotecommand.StreamOptions{Stdin: strings.NewReader("hello\n"), Stdout: &output}
	err = client.Stream(ctx, reply.GetUrl(), options)
	if exit, ok := errors.AsType[exec.CodeExitError](err); !ok || exit.Code != 7 {
		return errors.Join(errors.New("the command should have exited with 7"), err)
	}
	if err := expect("the output", output.String(), "hello from "+hostname+"\n"); err != nil {
		return err
	}
	t.show("%s gave %q and exit code 7", reply.GetUrl(), output.String())
	return nil
}

func (t *tour) attach(ctx context.Context) error {
	t.explain("Attach", "The same kind of session, joined to the stdio of the program that already runs.")
	reply, err := t.Attach(ctx, &cri.AttachRequest{ContainerId: t.container, Stdin: true, Stdout: true})
	if err != nil {
		return err
	}
	ctx, detach := context.WithCancel(ctx)
	defer detach()
	answers, stdout := io.Pipe()
	go func() {
		options := remotecommand.StreamOptions{Stdin: strings.NewReader("ping\n"), Stdout: stdout}
		stdout.CloseWithError(client.Stream(ctx, reply.GetUrl(), options))
	}()
	answer, err := bufio.NewReader(answers).ReadString('\n')
	if err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}
	if err := expect("the answer", answer, "I heard ping\n"); err != nil {
		return err
	}
	t.show("sent %q, got %q", "ping\n", answer)
	return nil
}

func (t *tour) portForward(ctx context.Context) error {
	t.explain("PortForward",
		"Each connection to a local port becomes a pair of streams. The node dials the pod's loopback from inside.")
	reply, err := t.PortForward(ctx, &cri.PortForwardRequest{PodSandboxId: t.podID})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	forwarder, err := streamclient.Forward(ctx, streamclient.SPDY, reply.GetUrl(), workloadPort)
	if err != nil {
		return err
	}
	address := "http://" + forwarder.Address(workloadPort) + "/"
	page, err := get(ctx, address)
	if err != nil {
		return err
	}
	if err := expect("the page", page, "served by "+hostname); err != nil {
		return err
	}
	t.show("GET %s gave %q", address, page)
	return nil
}

func get(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}

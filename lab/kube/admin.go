package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
)

// adminClient makes crib's few requests to the API server, as the administrator.
// Linking client-go's clientset instead would slow the start of every crib process.
type adminClient struct {
	config *rest.Config
	http   *http.Client
	server string
}

var errNotFound = errors.New("not found")

func newAdminClient(config *rest.Config) (adminClient, error) {
	client, err := rest.HTTPClientFor(config)
	return adminClient{config, client, config.Host}, err
}

// do makes one request. The body of a PATCH is YAML for a server-side apply.
func (a adminClient) do(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.server+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
		request.URL.RawQuery = "fieldManager=crib&force=true"
	}
	response, err := a.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusNotFound:
		err = fmt.Errorf("%s %s: %w", method, path, errNotFound)
	case response.StatusCode >= http.StatusMultipleChoices:
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, err
}

// ok reports whether a GET of path succeeds.
func (a adminClient) ok(ctx context.Context, path string) bool {
	_, err := a.do(ctx, http.MethodGet, path, "")
	return err == nil
}

func get[Object any](ctx context.Context, a adminClient, path string) (object Object, err error) {
	reply, err := a.do(ctx, http.MethodGet, path, "")
	if err != nil {
		return object, err
	}
	err = json.Unmarshal(reply, &object)
	return object, err
}

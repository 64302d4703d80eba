package images

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"crib/internal/cause"
)

var userAndPassword = base64.StdEncoding.EncodeToString([]byte("user:secret"))

// requireLogin makes the registry hand a token to user:secret, and ask for it everywhere else.
func (r *testRegistry) requireLogin() {
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		switch authorization := request.Header.Get("Authorization"); {
		case authorization == "Bearer token":
			return false
		case request.URL.Path == "/token" && (authorization == "Basic "+userAndPassword || request.FormValue("refresh_token") == "identity"):
			fmt.Fprint(w, `{"token":"token"}`)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+r.URL+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		return true
	})
}

func writeFile(t *testing.T, path, content string) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o700))
}

func TestCredentialsFromTheRequest(t *testing.T) {
	r, s := newRegistry(t), newStore(t)
	ref := r.push("app:1", imageOf(tarOf()))
	r.requireLogin()
	for _, good := range []Credentials{
		{Username: "user", Password: "secret"},
		{Auth: userAndPassword, ServerAddress: r.URL + "/v2/"},
		{IdentityToken: "identity"},
		{RegistryToken: "token"},
	} {
		_, err := s.Pull(t.Context(), ref, good, nil)
		check(t, err)
	}
	for _, bad := range []Credentials{{}, {Username: "user", Password: "wrong"}, {Auth: userAndPassword, ServerAddress: "other.test"}} {
		_, err := s.Pull(t.Context(), ref, bad, nil)
		wantError(t, err, cause.Denied, "docker login "+r.host)
	}
}

func TestCredentialsFromTheDockerConfig(t *testing.T) {
	r, s, config := newRegistry(t), newStore(t), t.TempDir()
	ref := r.push("app:1", imageOf(tarOf()))
	t.Setenv("DOCKER_CONFIG", config)
	t.Setenv("PATH", config)
	writeFile(t, config+"/config.json", `{"credsStore":"test"}`)
	pull(t, s, ref) // the helper is missing, and the image public

	r.requireLogin()
	writeFile(t, config+"/docker-credential-test", "#!/bin/sh\n"+`echo '{"Username":"user","Secret":"secret"}'`)
	pull(t, s, ref)
	writeFile(t, config+"/config.json", fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, r.host, userAndPassword))
	pull(t, s, ref)
}

func TestPrivateCA(t *testing.T) {
	r, s, config := startRegistry(t, (*httptest.Server).StartTLS), newStore(t), t.TempDir()
	ref := r.push("app:1", imageOf(tarOf()))
	t.Setenv("XDG_CONFIG_HOME", config)
	wantError(t, pullError(t, s, ref), cause.Unavailable, "certs.d/"+r.host+"/ca.crt")
	writeFile(t, filepath.Join(config, "containers/certs.d", r.host, "ca.crt"),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw})))
	pull(t, s, ref)
}

func TestProxy(t *testing.T) {
	proxy := newRegistry(t) // answers proxied requests itself
	proxy.push("app:1", imageOf(tarOf()))
	t.Setenv("HTTP_PROXY", proxy.URL)
	t.Setenv("HTTPS_PROXY", proxy.URL)
	pull(t, newStore(t, Mirror{"*", "http://mirror.test"}), "registry.test/app:1")

	// Off loopback a registry gets no plain HTTP, even at a private address.
	proxy.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Method != http.MethodConnect {
			t.Errorf("got %s %s in the clear", request.Method, request.URL)
		}
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	wantError(t, pullError(t, newStore(t), "10.0.0.1:5000/app:1"), cause.Unavailable, "Bad Gateway")
}

func TestMirrorKeepsTheName(t *testing.T) {
	own, general, d := newRegistry(t), newRegistry(t), imageOf(tarOf())
	own.push("hub/library/busybox:latest", d)
	general.push("library/busybox:latest", imageOf(tarOf(file("other", ""))))
	s := newStore(t, must(ParseMirror("*="+general.URL)), must(ParseMirror("index.docker.io="+own.URL+"/v2/hub/")))
	image := pull(t, s, "busybox")
	wantList(t, image.Tags, "docker.io/library/busybox:latest")
	wantList(t, image.Digests, "docker.io/library/busybox@"+digestOf(d.data).String())
}

func TestFailingMirrorGetsNoCredentials(t *testing.T) {
	mirror, origin := newRegistry(t), newRegistry(t)
	ref := origin.push("app:1", imageOf(tarOf()))
	origin.requireLogin()
	var asked atomic.Bool
	mirror.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("Authorization") != "" {
			t.Error("the mirror got credentials")
		}
		asked.Store(asked.Load() || request.FormValue("ns") == origin.host)
		w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	_, err := newStore(t, Mirror{"*", mirror.URL}).Pull(t.Context(), ref, Credentials{Auth: userAndPassword}, nil)
	if err != nil || !asked.Load() {
		t.Errorf("error: %v; mirror asked: %v", err, asked.Load())
	}
}

func TestNotFoundOutranksUnavailable(t *testing.T) {
	mirror, origin := newRegistry(t), newRegistry(t)
	origin.Close()
	err := pullError(t, newStore(t, Mirror{"*", mirror.URL}), origin.host+"/app")
	wantError(t, err, cause.NotFound, "mirror "+mirror.host)
	wantError(t, err, cause.NotFound, "registry "+origin.host)
}

func TestParseMirrorRefuses(t *testing.T) {
	for _, bad := range []string{"", "a.test", "=http://m", "a.test=", "a.test=m:5000", "http://a.test=http://m", "*.test=http://m", "*=ftp://m", "*=http://u:secret@m", "*=http://m?q"} {
		_, err := ParseMirror(bad)
		if wantError(t, err, cause.Invalid, "registry mirror"); strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

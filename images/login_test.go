package images

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

// /v2/ is open, the realm is on another port, and each token is good for one request.
func TestOnlyTheRepositoryAsks(t *testing.T) {
	var issued atomic.Int32
	var valid sync.Map
	realm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Basic "+userAndPassword || r.FormValue("scope") != "repository:app:pull" || r.FormValue("service") != "a,b" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		token := issued.Add(1)
		valid.Store(fmt.Sprint("Bearer ", token), true)
		fmt.Fprintf(w, `{"access_token":"%d"}`, token)
	}))
	defer realm.Close()
	r := newRegistry(t)
	ref := r.push("app:1", imageOf(tarOf()))
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if _, ok := valid.LoadAndDelete(request.Header.Get("Authorization")); ok || request.URL.Path == "/v2/" {
			return false
		}
		w.Header().Add("WWW-Authenticate", `Bearer realm="`+realm.URL+`", service="a,b"`)
		w.Header().Add("WWW-Authenticate", `Basic realm="other"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	must(newStore(t).Pull(t.Context(), ref, Credentials{Username: "user", Password: "secret"}, nil))
	wantError(t, pullError(t, newStore(t), ref), cause.Denied, "docker login")
}

func TestBasicLoginStaysOnItsHost(t *testing.T) {
	r, storage, d := newRegistry(t), newRegistry(t), imageOf(tarOf())
	ref := r.push("app:1", d)
	storage.push("app:1", d)
	storage.intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("Authorization") != "" {
			t.Error("the redirect's target got credentials")
		}
		return false
	})
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get("Authorization") != "Basic "+userAndPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			http.Redirect(w, request, storage.URL+request.URL.Path, http.StatusTemporaryRedirect)
		}
		return true
	})
	must(newStore(t).Pull(t.Context(), ref, Credentials{Username: "user", Password: "secret"}, nil))
}

func TestEveryRequestIsRetried(t *testing.T) {
	r := newRegistry(t)
	ref := r.push("app:1", imageOf(tarOf()))
	r.requireLogin()
	login := *r.hook.Load()
	var seen sync.Map
	var refusals atomic.Int32
	r.intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if _, again := seen.LoadOrStore(request.URL.Path, true); again {
			return login(w, request)
		}
		w.WriteHeader([]int{408, 429, 500, 502, 503}[refusals.Add(1)-1]) // ping, token, manifest, config, layer
		return true
	})
	must(newStore(t).Pull(t.Context(), ref, Credentials{IdentityToken: "identity"}, nil))
	wantList(t, []string{fmt.Sprint(refusals.Load())}, "5")
}

func TestBlockedHelper(t *testing.T) {
	stuck, other, s, config := newRegistry(t), newRegistry(t), newStore(t), t.TempDir()
	stuckRef, otherRef := stuck.push("app:1", imageOf(tarOf())), other.push("app:1", imageOf(tarOf()))
	stuck.requireLogin()
	other.requireLogin()
	t.Setenv("DOCKER_CONFIG", config)
	t.Setenv("PATH", config+":"+os.Getenv("PATH"))
	writeFile(t, config+"/config.json", fmt.Sprintf(`{"credHelpers":{%q:"stuck"},"auths":{%q:{"auth":%q}}}`, stuck.host, other.host, userAndPassword))
	// The helper's child holds a FIFO open for as long as it lives.
	check(t, unix.Mkfifo(config+"/alive", 0o600))
	writeFile(t, config+"/docker-credential-stuck", "#!/bin/sh\nsleep 600 >"+config+"/alive\nexit 1\n")

	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := s.Pull(ctx, stuckRef, Credentials{}, nil)
		result <- err
	}()
	alive := must(os.Open(config + "/alive"))
	defer alive.Close()
	pull(t, s, otherRef)
	cancel()
	wantError(t, <-result, context.Canceled, "pull")
	check(t, alive.SetReadDeadline(time.Now().Add(time.Minute)))
	must(io.ReadAll(alive))

	s.limits.helperTimeout = 50 * time.Millisecond
	wantError(t, pullError(t, s, stuckRef), cause.Denied, "docker login")
}

func TestPodmanLogins(t *testing.T) {
	r, s, dir := newRegistry(t), newStore(t), t.TempDir()
	ref := r.push("app:1", imageOf(tarOf()))
	r.requireLogin()
	t.Setenv("XDG_RUNTIME_DIR", dir)
	logins := fmt.Sprintf("\ufeff"+`{"auths":{%q:{"auth":%q}}}`, r.host+"/app", userAndPassword)
	writeFile(t, dir+"/containers/auth.json", logins)
	pull(t, s, ref)
	t.Setenv("REGISTRY_AUTH_FILE", dir+"/other.json")
	writeFile(t, dir+"/other.json", strings.Replace(logins, r.host, "other.test", 1))
	wantError(t, pullError(t, s, ref), cause.Denied, "docker login")
}

func TestClientCertificate(t *testing.T) {
	r := startRegistry(t, func(server *httptest.Server) {
		server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
		server.StartTLS()
	})
	s, config, ref := newStore(t), t.TempDir(), r.push("app:1", imageOf(tarOf()))
	t.Setenv("XDG_CONFIG_HOME", config)
	save := func(name, kind string, der []byte) {
		writeFile(t, filepath.Join(config, "docker/certs.d", r.host, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	save("ca.crt", "CERTIFICATE", r.Certificate().Raw)
	wantError(t, pullError(t, s, ref), cause.Unavailable, r.host)
	save("client.cert", "CERTIFICATE", r.Certificate().Raw)
	save("client.key", "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(r.TLS.Certificates[0].PrivateKey)))
	pull(t, s, ref)
}

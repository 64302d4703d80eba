//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const runsAPod = "crib up && crib run --rm crib.internal/host echo pod-ran"

// nested runs a script as root of new namespaces, whose sysctls, mounts and routes are its own.
func (s *sandbox) nested(script string, flags ...string) *process {
	flags = append(flags, "--map-root-user", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc")
	return start(s.t, s.command("unshare", append(flags, "sh", "-ec", "ip link set lo up\n"+script+"\nexit")...))
}

func TestHostsThatCannotStart(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		before string
		want   []string
	}{
		"no user namespaces":    {"echo 0 >/proc/sys/user/max_user_namespaces;", []string{"switched off", "user.max_user_namespaces=15000"}},
		"no network namespaces": {"echo 0 >/proc/sys/user/max_net_namespaces;", []string{"user.max_net_namespaces=15000"}},
		"masked proc":           {"mount --bind /dev/null /proc/uptime;", []string{"masked", "systempaths=unconfined"}},
		"old kernel":            {"setarch --uname-2.6", []string{"Linux 2.6", "5.15 or later"}},
		"noexec":                {"mount -t tmpfs -o noexec none data;", []string{"noexec", "crib up --data-dir"}},
		"no xattrs":             {"mount -t ramfs none data;", []string{"cannot hold an overlay", "crib up --data-dir"}},
		"read-only":             {"mount -t tmpfs -o ro none data;", []string{"read-only file system", "crib up --data-dir"}},
		"overlay": {
			"mkdir l u w; mount -t overlay -o userxattr,lowerdir=l,upperdir=u,workdir=w none data; rmdir w/work;",
			[]string{"cannot hold an overlay", "crib up --data-dir"},
		},
		"long socket path":   {"XDG_RUNTIME_DIR=$PWD/" + strings.Repeat("x", 100), []string{"limit of 107", "shorter XDG_RUNTIME_DIR"}},
		"bad runtime folder": {"mkdir -p run; mount -t tmpfs -o ro none run;", []string{"cannot be written", "set XDG_RUNTIME_DIR"}},
		"few descriptors":    {"prlimit --nofile=12", []string{"open files is 12", "sudo prlimit"}},
	} {
		for _, command := range []string{"up", "doctor", "demo"} {
			t.Run(name+"/"+command, func(t *testing.T) {
				s := newSandbox(t)
				p := s.nested("mkdir data; " + test.before + " crib " + command)
				equal(t, "exit code", p.code(), 1)
				contains(t, p.stdout.String()+p.stderr.String(), test.want...)
			})
		}
	}
}

func TestHostsThatWork(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ before, want string }{
		"no network":      {"", "no default IPv4 route"},
		"strict umask":    {"umask 077", "pod-ran"},
		"few descriptors": {"ulimit -n 256", "open files is 256"},
		"overlapping VPN": {"ip route add 10.0.0.0/8 dev lo", "pods in 172."},
	} {
		t.Run(name, func(t *testing.T) {
			out := newSandbox(t).nested(test.before + "\ncrib doctor; " + runsAPod + "; crib reset --yes").ok()
			contains(t, out, test.want, "pod-ran")
		})
	}
}

func TestHostIDs(t *testing.T) {
	if *singleID || *asRoot {
		t.Skip("the user lacks subordinate ids, of which this test makes a machine with several users")
	}
	t.Parallel()
	// The machine's root owns copies of the id helpers, which are setuid in its namespace alone.
	const machine = `chmod 755 .; mkdir m; mount -t tmpfs none m; cd m; mkdir bin
		cp $(command -v newuidmap) $(command -v newgidmap) bin; chmod 4755 bin/*
		echo me:x:1000:1000::/:/bin/sh >passwd; echo me:2000:60000 >subids; touch nothing
		mount --bind passwd /etc/passwd; mount --bind subids /etc/subuid; mount --bind subids /etc/subgid
		export XDG_RUNTIME_DIR=$PWD/run XDG_DATA_HOME=$PWD/data USER=me PATH=$PWD/bin:$PATH
		as="$(command -v setpriv) --reuid 1000 --regid 1000 --clear-groups"
	`
	const works = "crib doctor && " + runsAPod + " && crib reset --yes"
	const goesOn = "! crib doctor && ! crib up 2>&1 && crib up --single-id && " + runsAPod + " && crib reset --yes"
	for name, test := range map[string]struct{ before, script, want string }{
		"missing":        {"echo other:100000:65536 >subids", works, "--add-subuids 165536-231071"},
		"too few":        {"echo me:2000:100 >subids", works, "only 101 ids"},
		"several ranges": {`printf 'me:9000:100\nme:2000:200\n' >subids`, works, "with 300 subordinate ids"},
		"listed by uid":  {"echo 1000:2000:500 >subids", works, "with 500 subordinate ids"},
		"no account":     {": >passwd", works, "uid 1000 has no account"},
		"no account, cgo": {
			": >passwd", "crib-dynamic up && " + runsAPod, "uid 1000 has no account",
		},
		"no newuidmap":     {"mount --bind nothing bin/newuidmap; mount --bind nothing $(command -v newuidmap)", works, "install the package uidmap"},
		"broken newuidmap": {"chmod 755 bin/*", goesOn, "reinstall the package uidmap"},
		"no_new_privs":     {`as="$as --no-new-privs"`, goesOn, "no_new_privs"},
	} {
		t.Run(name, func(t *testing.T) {
			out := newSandbox(t).nested(machine+test.before+"\n$as sh -c '"+test.script+"'", "--map-auto").ok()
			contains(t, out, test.want, "pod-ran")
		})
	}
}

func TestHostDoctorLeavesNothing(t *testing.T) {
	s := newSandbox(t)
	var result struct {
		CanStart bool
		Findings []struct{ Check, Level, Summary, Cost, Fix string }
	}
	check(t, json.Unmarshal([]byte(s.crib("doctor", "-o", "json").ok()), &result))
	equal(t, "can start", result.CanStart, true)
	equal(t, "findings", len(result.Findings), 16)
	for _, f := range result.Findings {
		equal(t, f.Check+" has a cost and a fix", f.Cost != "" && f.Fix != "", f.Level != "ok")
	}
	equal(t, "entries left", len(must(os.ReadDir(s.dir))(t)), 0)

	s.up()
	before := s.status().PIDs
	contains(t, s.crib("doctor").ok(), "it is up")
	equal(t, "pids", s.status().PIDs, before)
	equal(t, "probes left", len(must(filepath.Glob(s.status().DataDir+"/.crib*"))(t)), 0)
}

// The test and the node take the two PID namespaces that this host allows, so all is well until a container starts.
func TestHostDoctorRunsAContainer(t *testing.T) {
	s := newSandbox(t)
	doctor := s.nested(`echo 2 >/proc/sys/user/max_pid_namespaces; PATH=/nowhere $(command -v crib) doctor`)
	equal(t, "exit code", doctor.code(), 1)
	contains(t, doctor.stdout.String(), "ok       namespaces", "a container does not run", "crictl       it is not on your PATH", "crib kube download")
}

func TestHostIDsChangedSinceAPull(t *testing.T) {
	if *singleID {
		t.Skip("the host lacks subordinate ids, to change to")
	}
	s := up(t, "--single-id")
	s.crib("down").ok()
	contains(t, s.crib("doctor").ok(), "changed since 1 of them were unpacked", "pull or load them again")
	s.up()
	_, err := s.tryCreate(s.runPod(podConfig()), containerConfig(idle))
	contains(t, err.Error(), "unpacked with other subordinate ids")
	s.pull(busybox)
	s.start(containerConfig(idle))
	contains(t, s.crib("doctor").ok(), "none was unpacked with other ids")
}

func TestHostDataDir(t *testing.T) {
	s := newSandbox(t)
	usual, moved := s.dir+"/data/crib/default", s.dir+"/a b,c:é/crib/default"
	s.up("--data-dir", "a b,c:é")
	contains(t, s.up("--data-dir", "a b,c:é"), "already up")
	equal(t, "data", s.status().DataDir, moved)
	image := s.pull(busybox)
	s.crib("run", "--rm", busybox, "true").ok()
	s.crib("up", "--data-dir", "other").fails(1, "is running", moved)
	s.crib("down").ok()
	s.crib("up", "--data-dir", "other").fails(1, "already has data", moved)

	check(t, os.Rename(moved, moved+".away"))
	s.crib("up").fails(1, "is gone", "mount its disk")
	check(t, os.Rename(moved+".away", moved))
	s.up()
	contains(t, s.crictl("images", "-q").ok(), image)
	s.crib("reset", "--yes").ok()
	for _, path := range []string{usual, moved, s.dir + "/other"} {
		equal(t, path+" is gone", os.IsNotExist(errorOf(os.Lstat(path))), true)
	}
}

func TestHostDataDirAfterAFailedStart(t *testing.T) {
	s := newSandbox(t)
	contains(t, s.nested(`mkdir data; mount -t ramfs none data
		crib up || crib up --data-dir data/no-better || crib up --data-dir good
		`+runsAPod+"; crib reset --yes").ok(), "good/crib/default", "pod-ran")
}

func TestHostTerminalClosesAndBinaryIsReplaced(t *testing.T) {
	s := newSandbox(t)
	binary := filepath.Join(s.dir, "crib")
	start(t, s.command("cp", filepath.Join(binDir, "crib"), binary)).ok()
	shell := startOnTerminal(t, s.command("sh", "-c", "./crib up && exec sleep 1000"))
	shell.stdout.await(t, "Next:")
	// The kernel hangs up on a terminal's processes when its session's leader ends.
	check(t, shell.Process.Kill())
	shell.code()
	check(t, shell.terminal.Close())
	check(t, os.Rename(s.write("new", "not a program"), binary))
	s.crib("restart").ok()
	equal(t, "output", s.crib("run", "--rm", "crib.internal/host", "echo", "hi").ok(), "hi")
}

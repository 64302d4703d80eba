# shellcheck shell=bash
# What the scripts share. They run from the repository's root.

bin=$PWD/.cache/bin
PATH=$PATH:/usr/sbin:/sbin

step() { printf '\n== %s\n' "$*"; }
die() { echo "${0##*/}: $*" >&2; exit 1; }

# need PROGRAM:PACKAGE... installs the missing ones as root, and names them to anyone else.
need() {
  local pair missing=()
  for pair; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || die "some packages are missing; on Debian or Ubuntu: sudo apt-get install ${missing[*]}"
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >/dev/null
}

# The go command leaves an output that is up to date alone, so these are quick to repeat.
build() { CGO_ENABLED=0 go build -tags grpcnotrace -o "$bin/$1" "$2"; }
build_tool() { CGO_ENABLED=0 go -C "$1" build -o "$bin/" "$2"; }

# kubernetes prints a folder with the Kubernetes programs and etcd: from PATH, else from
# conda-forge where micromamba exists, else through crib's own download.
kubernetes() {
  local conda=${XDG_CACHE_HOME:-$HOME/.cache}/crib-test/kubernetes dir=$bin/kube source=() paths path
  if ! command -v kubelet kube-apiserver >/dev/null && command -v micromamba >/dev/null; then
    [[ -x $conda/bin/kubelet ]] ||
      micromamba create -qy -p "$conda" -c conda-forge kubernetes-{node,server,client}=1.34 etcd >&2 || return
    source=(--bin-dir "$conda/bin")
  fi
  build crib . && paths=$("$bin/crib" kube download "${source[@]}") || return
  mkdir -p "$dir"
  while read -r path; do ln -sf "$path" "$dir/"; done <<<"$paths"
  echo "$dir"
}

# stage FILE... copies programs to where any user can run them, and prints that folder.
stage() {
  local dir
  dir=$(mktemp -d /tmp/crib-test.XXXXXX)
  cp -RL "$@" "$dir"
  chmod -R a+rX "$dir"
  echo "$dir"
}

# as_user COMMAND... never runs COMMAND as root: a run as root shows nothing about rootless.
as_user() {
  if ((EUID == 0)); then scripts/laptop "$@"; else "$@"; fi
}

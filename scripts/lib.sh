# shellcheck shell=bash
# What the scripts share. They run from the repository's root.

bin=$PWD/.cache/bin
cache=${XDG_CACHE_HOME:-$HOME/.cache}/crib-test
PATH=$PATH:/usr/sbin:/sbin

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
  local conda=$cache/kubernetes dir=$bin/kube source=() paths path
  if ! command -v kubelet kube-apiserver >/dev/null && command -v micromamba >/dev/null; then
    [[ -x $conda/bin/kubelet ]] ||
      micromamba create -qy -p "$conda" -c conda-forge kubernetes-{node,server,client}=1.34 etcd >&2 || return
    source=(--bin-dir "$conda/bin")
  fi
  # With the crictl that has been built on PATH, crib does not download another.
  build crib . && paths=$(PATH=$PATH:$bin "$bin/crib" kube download "${source[@]}") || return
  mkdir -p "$dir"
  while read -r path; do ln -sf "$path" "$dir/"; done <<<"$paths"
  echo "$dir"
}

latest_version() { go -C scripts/tools/kubernetes list -m -f '{{.Version}}' k8s.io/kubernetes; }

# build_latest FOLDER PACKAGE... builds programs of scripts/tools/kubernetes, once for each release, and prints their folder.
# It compiles one package at a time, which takes little memory. The package test/e2e becomes e2e.test.
build_latest() {
  local module=scripts/tools/kubernetes version major minor dir stamp='-s -w' package name verb
  version=$(latest_version) || return
  IFS=. read -r major minor _ <<<"${version#v}"
  dir=$cache/kubernetes-$version/$1
  for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
    stamp+=" -X $package.gitVersion=$version -X $package.gitMajor=$major -X $package.gitMinor=$minor"
  done
  for package in "${@:2}"; do
    name=${package##*/} verb=(build)
    [[ $name != e2e ]] || name=e2e.test verb=(test -c -vet=off)
    [[ ! -x $dir/$name ]] || continue
    echo "building $name, for Kubernetes $version" >&2
    CGO_ENABLED=0 GOGC=400 go -C $module "${verb[@]}" -p 1 -gcflags=all=-dwarf=false -ldflags="$stamp" -o "$dir.part" "$package" || return
    mkdir -p "$dir"
    mv "$dir.part" "$dir/$name"
  done
  echo "$dir"
}

# kubernetes_latest is like kubernetes, for the newest release that crib supports. No package has it, so it is built.
kubernetes_latest() {
  build_latest kube ./etcd k8s.io/kubernetes/cmd/kube{let,-apiserver,-controller-manager,-scheduler,-proxy,ctl}
}

# cached_latest is like kubernetes_latest, but fails where that would have to build.
cached_latest() {
  local dir
  dir=$cache/kubernetes-$(latest_version)/kube
  ls "$dir"/{etcd,kube{let,-apiserver,-controller-manager,-scheduler,-proxy,ctl}} &>/dev/null && echo "$dir"
}

# debian_mirror prints this host's Debian mirror and release, and leaves apt's settings for that mirror in a file.
debian_mirror() {
  apt-get -qq update >&2
  apt-config dump | grep -E '^Acquire::(Check-|https?::)' >"$1" || true
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --format '$(REPO_URI) $(CODENAME)' 'Label: Debian' 'Identifier: Packages' | grep -E ' [a-z]+$'
}

# network_tools prints a layer with the packages that the original of the image agnhost has, from Debian.
network_tools() {
  local packages=bash,bind9-dnsutils,curl,iproute2,libc-bin,netcat-openbsd,socat layer work mirror suite
  layer=$cache/network-tools-$(sha256sum <<<$packages | cut -c1-12)/tools.tar.gz
  if [[ ! -f $layer ]]; then
    need mmdebstrap:mmdebstrap >&2
    work=$(mktemp -d)
    read -r mirror suite < <(debian_mirror "$work/apt.conf")
    mmdebstrap --quiet --variant=extract --aptopt="$work/apt.conf" --include=$packages "$suite" "$work/all.tar" "$mirror" >&2 || return
    tar -f "$work/all.tar" --delete ./dev ./etc/apt ./usr/share/{doc,locale,man} || return
    gzip -1 "$work/all.tar"
    install -D -m 644 "$work/all.tar.gz" "$layer"
    rm -rf "$work"
  fi
  echo "$layer"
}

# debian_apt DIR TYPE RELEASE ARGUMENT... runs apt-get in DIR, on a release from this host's mirror; TYPE is deb or deb-src.
# apt gets a sources list and a state of its own there, so the host's stay as they are.
debian_apt() {
  local mirror apt=(apt-get -qq -o Dir::Etc::SourceList="$1/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$1/lists" -o Dir::Cache="$1/cache" -o APT::Sandbox::User="$(id -un)"
    -o "APT::Architecture=${ARCHITECTURE:-$(dpkg --print-architecture)}")
  if [[ ! -d $1/lists ]]; then
    read -r mirror _ < <(debian_mirror /dev/null) || die "${*: -1} comes from Debian, and apt has no mirror of it"
    mkdir -p "$1/lists/partial" "$1/cache"
    echo "$2 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $3 main" >"$1/sources.list"
    "${apt[@]}" --error-on=any update || return
  fi
  (cd "$1" && "${apt[@]}" "${@:4}")
}

# debian_arm64 prints a folder with Debian 13's kernel and static busybox for arm64.
debian_arm64() {
  local dir=$cache/arm64 work kernel deb ARCHITECTURE=arm64
  if [[ ! -f $dir/kernel ]]; then
    work=$(mktemp -d)
    debian_apt "$work" deb trixie download linux-image-cloud-arm64 busybox-static >&2 || return
    kernel=$(dpkg-deb --field "$work"/linux-image-cloud*.deb Depends | grep -o 'linux-image-[^ ,]*')
    debian_apt "$work" deb trixie download "$kernel" >&2 || return
    for deb in "$work"/*.deb; do dpkg-deb -x "$deb" "$work/root"; done
    install -D "$work/root/usr/bin/busybox" "$dir/busybox"
    install "$work"/root/boot/vmlinuz-* "$dir/kernel"
    rm -rf "$work"
  fi
  echo "$dir"
}

# upstream_busybox prints a static busybox of the release that the suite's image has, built from the source in Debian 13.
# Debian's own build will not do: it is patched, so that its shell drops a variable with a name such as "a-b".
upstream_busybox() {
  local version=1.37.0 sum=3311dff32e746499f4df0d5df04d7eb396382d7e108bb9250e7b519b837043a4 program work source
  program=$cache/busybox-$version/busybox
  if [[ ! -x $program ]]; then
    need gcc:gcc make:make bzip2:bzip2 >&2
    echo "building busybox $version" >&2
    work=$(mktemp -d)
    source=$work/apt/busybox_$version.orig.tar.bz2
    debian_apt "$work/apt" deb-src trixie source --download-only --only-source busybox >&2 || return
    sha256sum --check --quiet <<<"$sum $source" >&2 || return
    tar -C "$work" --strip-components 1 -xjf "$source" && make -sC "$work" defconfig >/dev/null || return
    # The applet tc does not compile with the headers of Linux 6.8 or later.
    sed -i 's/^# CONFIG_STATIC is not set/CONFIG_STATIC=y/; s/^CONFIG_TC=y/CONFIG_TC=n/' "$work/.config"
    make -sC "$work" -j "$(nproc)" &>"$work/log" || { tail "$work/log" >&2; return 1; }
    install -D "$work/busybox" "$program"
    rm -rf "$work"
  fi
  echo "$program"
}

# stage FILE... copies programs to where any user can run them, and prints that folder.
stage() {
  local dir
  dir=$(mktemp -d /tmp/crib-test.XXXXXX)
  cp -RL "$@" "$dir"
  chmod -R a+rX "$dir"
  echo "$dir"
}

# stage_peer DIR adds scripts/peer to a staged folder, with the programs that it runs. DIR and
# DIR/crun/bin must then be on PATH. containerd and rootlesskit are built from pinned Go modules.
# crun comes from conda-forge where micromamba exists, because Debian 12's is too old for this containerd.
stage_peer() {
  local crun
  need busybox:busybox-static newuidmap:uidmap ip:iproute2 slirp4netns:slirp4netns iptables:iptables \
    /usr/lib/cni/bridge:containernetworking-plugins
  CGO_ENABLED=0 go -C scripts/tools/peer build -o "$cache/peer/" tool
  if command -v micromamba >/dev/null; then
    crun=$cache/crun/bin/crun
    [[ -x $crun ]] || micromamba create -qy -p "$cache/crun" -c conda-forge crun=1.27
  else
    need crun:crun
    crun=$(command -v crun)
  fi
  # The benchmark knows a runtime's processes by their files, so slirp4netns is copied too.
  install scripts/peer "$cache"/peer/* "$(command -v slirp4netns)" "$1"
  mkdir -m 755 "$1"/crun{,/bin,/lib}
  install "$crun" "$1/crun/bin"
  ldd "$crun" | awk -v own="$cache/" 'index($3, own) == 1 { print $3 }' | xargs -r install -t "$1/crun/lib"
}

# stage_containerd DIR gives a staged folder containerd twice: in DIR/runc/bin with runc, and in DIR/crun/bin with crun.
# Those two come from conda-forge where micromamba exists, because Debian 12's are too old. They find their libraries
# only where they were installed.
stage_containerd() {
  local oci
  CGO_ENABLED=0 go -C scripts/tools/peer build -o "$cache/peer/" tool
  for oci in runc=1.4 crun=1.27; do
    local name=${oci%=*}
    if command -v micromamba >/dev/null; then
      micromamba create -qy -p "$1/$name" -c conda-forge "$oci"
    else
      need "$name:$name"
      install -D "$(command -v "$name")" "$1/$name/bin/$name"
    fi
    install "$cache"/peer/containerd* "$1/$name/bin"
    chmod -R a+rX "$1/$name"
  done
}

# as_user COMMAND... never runs COMMAND as root: a run as root shows nothing about rootless.
as_user() {
  if ((EUID == 0)); then scripts/laptop "$@"; else "$@"; fi
}

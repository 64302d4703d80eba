# shellcheck shell=bash
# User-mode Linux is a kernel that runs as an ordinary process, so a guest's programs run at full speed with no KVM.
# Only their system calls and page faults are slow. Debian's own build has no cpusets and no nftables for IPv4.

# uml_options prints what systemd, crib and Kubernetes need, beyond the kernel's defaults. Cpusets need SMP.
uml_options() {
  printf 'CONFIG_%s=y\n' SMP DEBUG_INFO_NONE CC_OPTIMIZE_FOR_PERFORMANCE \
    PID_NS USER_NS CHECKPOINT_RESTORE SECCOMP KEYS MEMCG CGROUP_PIDS CFS_BANDWIDTH PSI BPF_SYSCALL CGROUP_BPF \
    OVERLAY_FS FUSE_FS BTRFS_FS TMPFS_XATTR TMPFS_POSIX_ACL EXT4_FS_POSIX_ACL EXT4_FS_SECURITY \
    IPV6 BRIDGE VETH NETFILTER NETFILTER_ADVANCED BRIDGE_NETFILTER NF_CONNTRACK NF_CT_NETLINK NF_NAT NETFILTER_NETLINK_ACCT \
    NF_TABLES NF_TABLES_{INET,BRIDGE} NFT_{CT,NAT,MASQ,REDIR,REJECT,NUMGEN,HASH,FIB_IPV4,FIB_IPV6,FIB_INET}
  printf 'CONFIG_%s=n\n' MODULES DEBUG_KERNEL SOUND PPP SLIP BLK_DEV_NBD ISO9660_FS QUOTA IO_URING WIRELESS
}

build_uml() {
  local package
  debian_apt "$PWD/apt" deb trixie-backports download linux-source
  package=$(dpkg-deb --field apt/linux-source_*.deb Depends)
  debian_apt "$PWD/apt" deb trixie-backports download "${package%% *}"
  dpkg-deb --fsys-tarfile apt/linux-source-*.deb | tar -xO --wildcards '*/linux-source-*.tar.xz' | tar --strip-components 1 -xJ
  # A kubelet refuses an x86 machine whose /proc/cpuinfo has no clock speed.
  sed -i 's/: skas\\n/&cpu MHz\\t\\t: 1000.000\\n/' arch/um/kernel/um_arch.c
  uml_options >kernel/configs/crib.config
  make ARCH=um defconfig crib.config
  make ARCH=um -j "$(nproc)" linux
}

# uml_kernel prints the kernel's path. A changed recipe gets a new one.
uml_kernel() {
  local kernel source
  # shellcheck disable=SC2154 # lib.sh sets it
  kernel=$cache/uml-$(declare -f build_uml uml_options | sha256sum | cut -c1-12)/linux
  if [[ ! -x $kernel ]]; then
    need gcc:gcc make:make flex:flex bison:bison bc:bc xz:xz-utils >&2
    echo "building User-mode Linux, which takes about 10 minutes of CPU" >&2
    source=$(mktemp -d)
    (set -e && cd "$source" && build_uml) </dev/null &>"$source/log" &
    wait $! || { tail -n 20 "$source/log" >&2; die "could not build User-mode Linux in $source"; }
    install -D "$source/linux" "$kernel"
    rm -rf "$source"
  fi
  echo "$kernel"
}

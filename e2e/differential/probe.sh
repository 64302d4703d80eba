# Prints what a process sees of itself and of its container. Each line starts with its source, and a colon.
# It runs in busybox, and starts few processes, because there are thousands of runs.
cd /proc/sys || exit
grep -s '' /proc/$$/status /proc/$$/limits /proc/$$/mountinfo /proc/$$/oom_score_adj /proc/net/dev \
  /etc/hostname /etc/hosts /etc/resolv.conf kernel/hostname kernel/shm_rmid_forced kernel/msgmax \
  net/core/somaxconn net/ipv4/ip_unprivileged_port_start net/ipv4/ping_group_range net/ipv4/ip_local_port_range
cd "$OLDPWD" || exit
echo "process:cwd=$PWD"
echo "process:PID 1=$(($$ == 1))"
stat -c 'file:%n=%F %a %u:%g %t,%T' / . /dev /dev/* /dev/net/tun /dev/pts/ptmx /etc/host* /etc/resolv.conf /tmp /data /data/inner 2>&-
stat -Lc 'file:%n=%F %a %u' /dev/stdin /dev/stdout /dev/stderr
stat -Lc 'namespace:%n=%i' /proc/$$/ns/cgroup /proc/$$/ns/ipc /proc/$$/ns/net /proc/$$/ns/pid /proc/$$/ns/uts
env | sed 's/^/env:/'
echo end:

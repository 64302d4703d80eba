# shellcheck shell=bash
# What the reproductions share. Each runs in a sandbox of its own, which it deletes in the end.
set -eu
cd "$(dirname "$0")"
export CRIB_NAME=example-$$
trap 'crib reset --yes >/dev/null; wait' EXIT

say() { printf '\n# %s\n' "$*"; }

# await PATTERN COMMAND... repeats COMMAND until it prints a matching line, and shows the last such line.
await() {
  local pattern=$1 deadline=$((SECONDS + 180))
  shift
  until "$@" 2>&1 | grep -E -- "$pattern" | tail -n 1 | grep .; do
    ((SECONDS < deadline)) || { echo "\"$*\" never printed \"$pattern\"" >&2; exit 1; }
    sleep 0.5
  done
}

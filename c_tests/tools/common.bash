# shellcheck shell=bash
# What the tests of the command share. A run leaves its stdout in `out` and its stderr in `err`.
set -euo pipefail
postillion=$BUILD_DIR/bin/postillion
[[ -x $postillion ]] || exit 77

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]}: $*"
  tail -n 60 out err
  exit 1
}

# run RANKS ARGUMENT...
run() { $LAUNCH "$1" "$postillion" "${@:2}" >out 2>err || fail "postillion ${*:2} exited with $?"; }

# count N REGEX FILE: exactly N lines match.
count() { [[ $(grep -Ec -- "$2" "$3") == "$1" ]] || fail "$3 should match '$2' on $1 lines"; }

# refused RANKS REGEX ARGUMENT...: it fails, says so once, and leaves stdout empty.
refused() {
  ! $LAUNCH "$1" "$postillion" "${@:3}" >out 2>err || fail "postillion ${*:3} should have failed"
  count 1 "$2" err
  count 0 . out
}

# exits STATUS RANKS ARGUMENT...
exits() {
  local status=0
  $LAUNCH "$2" "$postillion" "${@:3}" >out 2>err || status=$?
  ((status == $1)) || fail "postillion ${*:3} exited with $status, not $1"
}

# holds FILTER [FILE]: the JSON makes jq's filter true.
holds() { jq -e "$1" "${2:-out}" >/dev/null || fail "this does not hold: $1"; }

# across OPTION... -- ARGUMENT...: as `run`, on test hosts, or ends the test as skipped.
across() {
  local options=() status=0
  while [[ $1 != -- ]]; do options+=("$1") && shift; done
  "$SOURCE_DIR/scripts/test-hosts" "${options[@]}" "$postillion" "${@:2}" >out 2>err || status=$?
  ((status != 77)) || exit 77
  ((status == 0)) || fail "postillion ${*:2} exited with $status"
}

# Checks for the scripts that test the C++ examples.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# job RANKS PROGRAM [ARGUMENT...]: runs a program of this build.
job() { "$LAUNCH" "$1" "$BUILD_DIR/bin/$2" "${@:3}"; }

# holds TEXT PART
holds() { [[ $1 == *"$2"* ]] || fail "\"$2\" is not in: $1"; }

# prints PART COMMAND...: the command works, and its output holds PART.
prints() {
  local output
  output=$("${@:2}" </dev/null) || fail "${*:2} exited with $?"
  holds "$output" "$1"
}

# refuses PART PROGRAM [ARGUMENT...]: two ranks exit with 2, and between them say PART once.
refuses() {
  local output status=0
  output=$(job 2 "${@:2}" 2>&1 </dev/null) || status=$?
  ((status == 2)) || fail "${*:2} exited with $status: $output"
  [[ $(grep -cF -- "$1" <<<"$output") == 1 ]] || fail "\"$1\" is not once in: $output"
}

# shellcheck shell=bash
# What the tests of traces share.
# shellcheck source=c_tests/tools/common.bash
source "$SOURCE_DIR/c_tests/tools/common.bash"
export PST_TRACE=run.json
job=$BUILD_DIR/bin/trace_job
touch out err

# explain FILE: leaves the report in `out`, as JSON.
explain() { "$postillion" report "$1" --format json >out 2>err || fail "no report"; }

# traced RANKS SCENARIO [STEPS]: runs job.c, and explains its trace.
traced() {
  $LAUNCH "$1" "$job" "${@:2}" >out 2>err || fail "the job $* exited with $?"
  explain "$PST_TRACE"
}

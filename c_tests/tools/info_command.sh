#!/usr/bin/env bash
# `postillion info`, and the warnings that the library gives at start-up.
# shellcheck source=c_tests/tools/common.bash
source "$SOURCE_DIR/c_tests/tools/common.bash"

PST_EXCHANGE=^direct PST_HOME=/srv run 3 info --settings 'ranks_per_node=2 exchange=direct'
count 1 "^Postillion $("$postillion" --version | cut -d' ' -f2)\$" out
count 1 '^MPI: .*[0-9]\.[0-9]' out
count 1 'MPI_THREAD_[A-Z]+$' out
[[ $(grep -o '^  rank [0-9]' out | tr -dc 0-9) == 012 ]] || fail "the ranks are out of order"
count 2 '^  rank [01] on [^ ]+, node 0; peers: 1 by shm, 1 by mpi' out
count 1 '^  rank 2 on [^ ]+, node 1; peers: 0 by shm, 2 by mpi' out
count 1 '^  exchange +sparse,neighbors,by_node +environment \(PST_EXCHANGE\)$' out
count 1 '^  ranks_per_node +2 +settings string$' out
count 1 '^  stall_report +60 +default$' out
count 1 'exchange: skipped direct' out
count 1 'transport: final priorities: shm [0-9]+, mpi [0-9]+$' out
count 1 'warning: ignoring PST_HOME' err
count 0 launcher err

PST_TRANSPROT=mpi refused 2 'did you mean transport' info
! "$postillion" inof >out 2>err || fail "there is no such command"
count 1 "similar subcommand exists: 'info'" err

# Another MPI's launcher, where Debian's two are installed.
foreign=(mpirun.mpich)
[[ $MPI_FLAVOR == openmpi ]] || foreign=(mpirun.openmpi --allow-run-as-root --oversubscribe)
if command -v "${foreign[0]}" >/dev/null; then
  # Newer MPIs refuse to start under a foreign launcher, which is as good as a warning.
  if timeout 60 "${foreign[@]}" -n 2 "$postillion" info >out 2>err && ! grep -q 'rank 1 on' out; then
    count 2 'started 2 processes .* belongs to another MPI' err
  fi
fi
# The same on any machine, with what such a launcher leaves in the environment.
MV2_COMM_WORLD_SIZE=4 timeout 60 "$postillion" info >out 2>err || fail "it should only warn"
count 1 'started 4 processes .* belongs to another MPI' err

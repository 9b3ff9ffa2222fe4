#!/usr/bin/env bash
# PHOLD has one result, on Postillion and on plain MPI.
set -euo pipefail
# shellcheck source=c_tests/cxx/expect.bash
source "$SOURCE_DIR/c_tests/cxx/expect.bash"

# From a loop over one Model, with no communication.
result=$'events: 5250\nwindows: 20\nchecksum: 1cecdd2b98a29e26'
short=(phold --end 2 --processes 1000 --events 3 --lookahead 0.1)
prints "$result" job 1 "${short[@]}"
prints "$result" job 3 "${short[@]}" --settings transport=mpi
prints "$result" job 4 "${short[@]}" --settings "exchange=by_node ranks_per_node=2"
prints "$result" job 3 "${short[@]}" --mode mpi
prints "$result" job 2 "${short[@]}" --mode=compare --rounds 2

# A rank with no processes, and windows in which nothing is sent.
prints "speed-up: " job 3 phold --mode compare --rounds 1 --processes 2 --end 10

refuses "the choices are postillion, mpi, compare" phold --mode fast
refuses "--end needs a value" phold --end
refuses "--processes times --events must be at most" phold --processes 1000000 --events 1000

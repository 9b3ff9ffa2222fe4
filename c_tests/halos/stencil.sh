#!/usr/bin/env bash
# The stencil example prints the same bits on 1 to 8 ranks, and plain MPI comes close to them.
# LABEL: slow
set -euo pipefail
export OMPI_MCA_mpi_yield_when_idle=1

solve() { "$LAUNCH" "$1" "$BUILD_DIR/bin/stencil" --x 11 --y 9 --z 8 --steps 2 "${@:2}"; }

expected=$(solve 1)
[[ $expected == *"norm: "[1-9]* ]]
for ranks in 2 3 4 5 6 7 8; do
  settings=''
  ((ranks != 6)) || settings=ranks_per_node=2
  found=$(solve "$ranks" --settings "$settings")
  [[ $found == "$expected" ]] || { echo "$ranks ranks gave $found, and one $expected" >&2 && exit 1; }
done
solve 2 --mode compare --rounds 1 --x 4 | grep '^speed-up'

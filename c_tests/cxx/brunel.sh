#!/usr/bin/env bash
# Brunel's network fires at the published rate, with the same spikes however it is run.
set -euo pipefail
# shellcheck source=c_tests/cxx/expect.bash
source "$SOURCE_DIR/c_tests/cxx/expect.bash"

# Threads that spin would starve the other ranks of a small machine.
export OMP_WAIT_POLICY=passive

output=$(job 2 brunel --time 500)
rate=$(sed -n 's/^mean rate: \(.*\) Hz$/\1/p' <<<"$output")
awk -v rate="$rate" 'BEGIN { exit !(rate > 36.7 && rate < 38.7) }' || fail "37.7 Hz is far from: $output"
holds "$output" "100%"
holds "$output" "time exchanging: "
# 125 neurons for 300 ms at that rate.
marks=$(grep -c "width='1.5'" brunel.svg)
((marks > 1200 && marks < 1600)) || fail "the raster plot has $marks spikes"

# From a loop over one Group that hands each spike straight back, with no library and no epochs.
checksum="checksum: 173b96363a7965fb"
short=(brunel --time 60)
prints "$checksum" job 1 "${short[@]}" --threads 1 --raster one.svg
prints "$checksum" job 2 "${short[@]}" --threads 3 --settings transport=mpi
prints "$checksum" job 3 "${short[@]}" --threads 2 --settings exchange=sparse
prints "$checksum" job 4 "${short[@]}" --settings "exchange=by_node ranks_per_node=2" --raster four.svg
cmp one.svg four.svg
[[ $(job 1 "${short[@]}" --seed 2) != *"$checksum"* ]] || fail "the seed changes nothing"
prints "mean rate: 0.00 Hz" job 1 brunel --time 0.1 --drive 0

prints "--threads N" job 1 brunel --help
refuses '--time is "soon"; give a number from 0.1' brunel --time soon
refuses '"--tim"; the choices are --time' brunel --tim 5
refuses 'cannot write the raster plot to "missing/plot.svg"' brunel --raster missing/plot.svg
refuses '"pigeon"' brunel --settings transport=pigeon

#!/usr/bin/env bash
# `postillion ring`: its reports, and its refusals.
# LABEL: alone
# shellcheck source=c_tests/tools/common.bash
source "$SOURCE_DIR/c_tests/tools/common.bash"

run 1 ring
count 1 'bytes +tests +avg \(us\) +max \(us\) +min \(us\) +median \(us\) +p99 \(us\)$' out
count 3 '^ +(0|2000|4000) +1000( +[0-9]+\.[0-9]{3}){5}$' out

# Only the report goes to stdout, however much else there is to say.
PST_VERBOSE=5 PST_IO_RANK=2 run 3 ring --via postmaster --sizes 1M,0:8:4 --tests 0.5e1 --format json
count 1 'transport: final priorities' err
holds '.ranks == 3 and .via == "postmaster" and [.results[].bytes] == [1048576, 0, 4, 8]'
holds 'all(.results[]; .tests == 5 and 0 < .min_us and .min_us <= .median_us
  and .median_us <= .p99_us and .p99_us <= .max_us and .min_us <= .avg_us and .avg_us <= .max_us)'
holds '[.hops[] | [.from, .to]] == [[0, 1], [1, 2], [2, 0]]'
holds "(.hosts | length) == 3 and (.mpi_version | ascii_downcase | gsub(\" \"; \"\")
  | startswith(\"$MPI_FLAVOR\"))"

run 2 ring --via partitioned --sizes 1K..4K --tests 5 --output 'a report.csv' --plot ring.svg
count 0 . out
count 1 '^bytes,tests,avg_us,min_us,max_us,median_us,p99_us$' 'a report.csv'
count 3 '^(1024|2048|4096),5(,[0-9.]+){5}$' 'a report.csv'
count 1 'Ring of 2 ranks on 1 host, via partitioned' ring.svg
count 3 '^[124]K$' ring.svg
count 1 '</svg>' ring.svg

run 2 ring --help
count 1 '^Usage: postillion ring' out

refused 3 '"2q" is not a size' ring --sizes 1,2Q
refused 2 'possible values: mpi, postmaster, partitioned' ring --via pigeon
refused 2 "invalid value '0' for '--tests" ring --tests 0
PST_EXCHANGE=spars refused 3 'PST_EXCHANGE names "spars"' ring
refused 2 'free memory' ring --sizes 100T
exits 2 2 ring --settings transprot=mpi
exits 2 2 ring --output nowhere/ring.csv

# A bad path is found before the run, which here would take minutes, and no file is touched.
cp 'a report.csv' kept.csv
refused 2 'cannot write nowhere/ring.svg' \
  ring --sizes 1M --tests 10000000 --output 'a report.csv' --plot nowhere/ring.svg
cmp 'a report.csv' kept.csv

# A report that cannot be saved is not lost.
exits 1 1 ring --tests 5 --output /dev/full
count 1 'cannot write /dev/full' err
count 1 '^Ring of 1 rank' out

# Nor is the plot, when nobody reads the report.
! "$postillion" ring --tests 1 --plot unread.svg >/dev/full 2>err || fail "stdout is full"
count 1 '</svg>' unread.svg

ln -s same.svg link
refused 1 'both name same.svg' ring --output ./link --plot same.svg
refused 1 'write 1000000' ring --sizes 1,000,000
refused 1 "invalid value '1.000'" ring --tests 1.000

# Help needs no MPI, which could not start with these variables.
PMI_SIZE=2 PMI_RANK=0 PMI_FD=99 SLURM_STEP_NUM_TASKS=2 SLURM_JOBID=1 SLURM_STEP_ID=0 SLURM_NODELIST=none \
  timeout 60 "$postillion" --help >out 2>err || fail "--help exited with $?"
count 1 '^Usage: postillion' out

#!/usr/bin/env bash
# A /dev/shm that is small, full or read-only means a fall back to MPI, and a kill leaves it empty.
# LABEL: alone
set -euo pipefail

if [[ ${1-} != --inside ]]; then
  private=(unshare --mount)
  ((EUID == 0)) || private+=(--map-root-user)
  "${private[@]}" mount -t tmpfs tmpfs /dev/shm 2>/dev/null || exit 77
  exec "${private[@]}" bash "$0" --inside
fi

fresh_dev_shm() { mount -t tmpfs -o "$1" tmpfs /dev/shm; }
run_cramped() { "$LAUNCH" 2 "$BUILD_DIR/bin/faults_shared_memory" cramped; }

echo "64 MiB, as in a container"
fresh_dev_shm size=64m
run_cramped

# From here on the MPI itself must keep out of /dev/shm, which MPICH 5 cannot.
[[ ! $("$MPIEXEC" --version) =~ HYDRA.*Version:\ +5 ]] || exit 0
export OMPI_MCA_btl_vader_backing_directory=$TMPDIR OMPI_MCA_btl_sm_backing_directory=$TMPDIR
# Over TCP, MPICH 4.0 can hang in its own MPI_Finalize.
export MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,sysv FI_PROVIDER=tcp

echo "full"
fresh_dev_shm size=1m
head -c 1M /dev/zero >/dev/shm/filler
run_cramped

echo "read-only"
fresh_dev_shm ro
run_cramped

for microseconds in 100 1500 20000; do
  echo "killed after $microseconds microseconds"
  fresh_dev_shm size=256m
  status=0
  output=$("$LAUNCH" 2 "$BUILD_DIR/bin/faults_killed" "$microseconds" 2>&1) || status=$?
  if ((status == 0 || status == 124)) || [[ $output != *"the fuse is lit"* || $output == *FAILED* ]]; then
    echo "The job ended with status $status, but not by the kill: $output"
    exit 1
  fi
  [[ -z $(ls -A /dev/shm) ]] || { ls -l /dev/shm && exit 1; }
  # The launcher may return before the other rank has quite gone.
  for _ in {1..100}; do
    used=$(df --output=used /dev/shm | tail -n 1)
    ((used > 0)) || break
    sleep 0.05
  done
  ((used == 0)) || { echo "$used KiB are still in use" && exit 1; }
done

#!/usr/bin/env bash
# Channels work, without SIGBUS, when /dev/shm is small, full or read-only.
set -euo pipefail

if [[ ${1-} != inside ]]; then
    unshare --map-root-user --mount mount -t tmpfs tmpfs /dev/shm 2>/dev/null || exit 77
    exec unshare --map-root-user --mount "$0" inside
fi

# MPICH 5 dies of SIGBUS here itself, whatever the program.
[[ ! $("$MPIEXEC" --version) =~ HYDRA.*Version:\ +5 ]] || exit 77

# The MPIs' own use of the folder is not what is being tested.
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_pml=ob1
export MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,sysv
for options in size=1m size=4k size=64m,ro; do
    mount -t tmpfs -o "$options" tmpfs /dev/shm
    "$LAUNCH" 2 "$BUILD_DIR/bin/partitioned_ring"
    umount /dev/shm
done

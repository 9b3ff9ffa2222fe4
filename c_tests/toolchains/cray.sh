#!/usr/bin/env bash
# A compiler like Cray's: cc adds the MPI, which it finds through pkg-config, and has no mpicc.
# LABEL: slow
# shellcheck source=c_tests/toolchains/common.bash
source "$SOURCE_DIR/c_tests/toolchains/common.bash"

mkdir site
read -r _ flags < <("$MPICC" -show)
printf '%s\n' 'Name: MPI' 'Description: MPI' 'Version: 1' "Libs: $flags" >site/site-mpi.pc
cat >site/cc <<END
#!/bin/sh
mpi=\$(pkg-config --libs site-mpi) && exec $(command -v "$CC") "\$@" \$mpi
END
chmod +x site/cc
(
  export PATH=$PWD/site:$PATH PKG_CONFIG_PATH=$PWD/site CRAY_MPICH_DIR=$PWD/site
  CC=cc build_afresh
)
install_and_move build
prints bytes "$LAUNCH" 2 "$PREFIX/bin/postillion" ring --sizes 8
consume c -DCMAKE_PREFIX_PATH="$PREFIX"
consume_with_pkg_config

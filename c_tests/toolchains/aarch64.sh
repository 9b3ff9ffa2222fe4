#!/usr/bin/env bash
# A cross build for Arm passes its tests on one rank and in shared memory, under qemu.
# LABEL: slow
# shellcheck source=c_tests/toolchains/common.bash
source "$SOURCE_DIR/c_tests/toolchains/common.bash"

[[ $(uname -m) == x86_64 && -e /etc/debian_version ]] || skip "this needs Debian on x86-64"
need aarch64-linux-gnu-g++ qemu-aarch64 mpicc.mpich
use_arm_rust

# Debian's MPICH for Arm, unpacked beside the system. This machine's own launcher starts its ranks.
root=$TOOLS_DIR/arm-mpich
if [[ ! -e $root/complete ]]; then
  mkdir -p apt/{lists,archives}/partial "$root"
  touch apt/status
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State="$PWD/apt" -o Dir::Cache="$PWD/apt"
    -o Dir::State::status="$PWD/apt/status" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update || true
  "${apt[@]}" install --yes --download-only --no-install-recommends libmpich12 libstdc++6 libgomp1
  (cd apt/archives && "${apt[@]}" download libmpich-dev)
  for package in apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
  touch "$root/complete"
fi
libraries=$root/usr/lib/aarch64-linux-gnu
cat >mpicc <<END
#!/bin/sh
[ "\$1" = -show ] && echo cc -I$root/usr/include/aarch64-linux-gnu/mpich -L$libraries -lmpich \\
  -Wl,--allow-shlib-undefined
END
chmod +x mpicc

build_with_tests -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DPOSTILLION_RUST_TARGET=aarch64-unknown-linux-gnu -DPOSTILLION_COMMAND=OFF \
  -DMPI_C_COMPILER="$PWD/mpicc" -DMPIEXEC_EXECUTABLE="$(command -v mpiexec.mpich)"
LAUNCH_WRAPPER="qemu-aarch64 -L $root" LAUNCH_MEMORY=0 LAUNCH_TIMEOUT=600 \
  passes_tests --label-exclude 'slow|script|native' --tests-regex '\.n[12]$' --exclude-regex 'transport=mpi|hosts='

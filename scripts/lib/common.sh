# shellcheck shell=bash
# What the scripts share: messages, installing what is missing, choosing an MPI, and building.

SOURCE_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034 # For the scripts that keep a pinned tool.
TOOLS_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/postillion

# Where rustup puts cargo, and where Debian puts ip, are not on every PATH.
PATH+=:${CARGO_HOME:-$HOME/.cargo}/bin:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# usage STATUS: prints the comment at the top of the calling script, and exits.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&$(($1 == 0 ? 1 : 2))
  exit "$1"
}

# need THING...: installs the things that are missing, or names their packages and exits.
# A thing is a command.
need() {
  local thing debian=() fedora=()
  for thing; do
    have "$thing" && continue
    case $thing in
      cargo) die "Rust is missing: install cargo, with rustup or your package manager" ;;
      cc) debian+=(gcc libc6-dev) fedora+=(gcc) ;;
      c++) debian+=(g++) fedora+=(gcc-c++) ;;
      mpicc | mpicc.openmpi) debian+=(libopenmpi-dev openmpi-bin) fedora+=(openmpi-devel) ;;
      mpicc.mpich) debian+=(libmpich-dev mpich) fedora+=(mpich-devel) ;;
      aarch64-linux-gnu-g++) debian+=(g++-aarch64-linux-gnu) fedora+=(gcc-c++-aarch64-linux-gnu) ;;
      qemu-aarch64) debian+=(qemu-user) fedora+=(qemu-user) ;;
      abidiff) debian+=(abigail-tools) fedora+=(libabigail) ;;
      ip) debian+=(iproute2) fedora+=(iproute iproute-tc) ;;
      *) debian+=("$thing") fedora+=("$thing") ;;
    esac
  done
  ((${#debian[@]})) || return 0
  apt_install "${debian[@]}" || die "some packages are missing, and could not be installed. Run
  sudo apt-get install ${debian[*]}    (Debian, Ubuntu)
  sudo dnf install ${fedora[*]}    (Fedora, RHEL)"
}

apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  have apt-get || return
  if ((EUID != 0)); then
    have sudo || return
    # Ask for a password only where someone can type it.
    sudo -n true 2>/dev/null || [[ -t 0 ]] || return
    apt=(sudo "${apt[@]}")
  fi
  say "Installing $*"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# from_conda NAME PACKAGE...: installs packages of conda-forge in TOOLS_DIR/NAME, once.
from_conda() {
  local prefix=$TOOLS_DIR/$1 conda
  [[ ! -e $prefix/complete ]] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "install micromamba, mamba or conda first"
  say "Installing ${*:2} from conda-forge in $prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}"
  touch "$prefix/complete"
}

# from_pypi NAME PACKAGE...: installs packages of PyPI in TOOLS_DIR/NAME, once.
from_pypi() {
  local prefix=$TOOLS_DIR/$1
  [[ ! -e $prefix/complete ]] || return 0
  need python3
  python3 -c 'import ensurepip' 2>/dev/null || need python3-venv
  say "Installing ${*:2} in $prefix"
  python3 -m venv "$prefix"
  "$prefix/bin/pip" install --quiet "${@:2}"
  touch "$prefix/complete"
}

# use_mpi [MPI]: installs what a build needs, and sets MPICC and MPI_NAME.
# MPI is openmpi or mpich for Debian's, or a compiler wrapper. The default is $MPICC, then mpicc.
use_mpi() {
  local wrapper=${1:-${MPICC:-mpicc}} things=(cargo cc c++ make cmake)
  case $wrapper in openmpi | mpich) wrapper=mpicc.$wrapper ;; esac
  case $wrapper in mpicc | mpicc.openmpi | mpicc.mpich) things+=("$wrapper") ;; esac
  need "${things[@]}"
  MPICC=$(command -v "$wrapper") || die "there is no MPI compiler wrapper \"$wrapper\""
  MPICC=$(realpath --no-symlinks "$MPICC")
  # Debian's mpicc is another name for one of its MPIs, whose build it can share.
  [[ $(readlink "$MPICC") != /etc/alternatives/* ]] || MPICC=$(readlink "$(readlink "$MPICC")")
  case $MPICC in
    /usr/bin/mpicc.*) MPI_NAME=${MPICC##*.} ;;
    *) MPI_NAME=$(basename "${MPICC%/bin/*}") ;;
  esac
}

# configure PROFILE [CMAKE_ARGUMENT...]: after use_mpi, configures a build and sets BUILD_DIR.
# PROFILE is release, or quick for a library that compiles fast and checks its assertions.
configure() {
  local profile=$1 output generator=()
  shift
  BUILD_DIR=$SOURCE_DIR/build-$MPI_NAME
  [[ $profile == release ]] || BUILD_DIR+=-$profile
  BUILD_DIR+=${BUILD_SUFFIX-}
  [[ -e $BUILD_DIR/CMakeCache.txt ]] || ! have ninja || generator=(-G Ninja)
  output=$(cmake -S "$SOURCE_DIR" -B "$BUILD_DIR" "${generator[@]}" -DMPI_C_COMPILER="$MPICC" \
    -DPOSTILLION_CARGO_PROFILE="$profile" -DPOSTILLION_BENCHES=ON "$@" 2>&1) || die "$output"
}

# build [TARGET...]: after configure, builds these targets, or all.
build() {
  say "Building ${*:-everything} in ${BUILD_DIR#"$PWD"/}"
  cmake --build "$BUILD_DIR" --parallel "$(nproc)" --target "${@:-all}" >&2
}

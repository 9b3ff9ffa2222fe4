# Runs cargo, against the MPI and with the C compiler that CMake chose.

find_program(POSTILLION_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT POSTILLION_CARGO)
  message(FATAL_ERROR "Postillion needs Rust: install cargo, with rustup or your package manager")
endif()
find_program(POSTILLION_PKG_CONFIG NAMES pkg-config pkgconf)
if(NOT POSTILLION_PKG_CONFIG)
  message(FATAL_ERROR "Postillion's build needs pkg-config: install the package of that name")
endif()

set(POSTILLION_CARGO_PROFILE "" CACHE STRING
  "cargo's profile: release, quick or dev. Empty: dev for a Debug build, otherwise release")
set(POSTILLION_CARGO_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")

set(cargo_profile "${POSTILLION_CARGO_PROFILE}")
if(NOT cargo_profile AND CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(cargo_profile dev)
elseif(NOT cargo_profile)
  set(cargo_profile release)
endif()

# mpi-sys mis-parses some wrappers' output, and does not notice a change of MPI. So it gets a
# pkg-config file, and each MPI gets a directory of its own.
postillion_pc_flags(cflags -I ${POSTILLION_MPI_INCLUDE_DIRS})
string(SHA1 key "${cflags} ${POSTILLION_MPI_PC_LIBS} ${MPI_${mpi_language}_VERSION}")
string(SUBSTRING "${key}" 0 8 key)
set(cargo_dir "${POSTILLION_CARGO_DIR}/${POSTILLION_MPI_FLAVOR}-${key}")
file(CONFIGURE OUTPUT "${cargo_dir}/postillion-mpi.pc" CONTENT [[
Name: postillion-mpi
Description: The MPI that CMake found
Version: 0
Cflags: @cflags@
Libs: @POSTILLION_MPI_PC_LIBS@
]] @ONLY)

# Runs its arguments with that MPI. scripts/test runs `cargo test` through it.
list(JOIN POSTILLION_MPI_RPATH ":" mpi_rpath)
configure_file(cmake/with-mpi.in with-mpi @ONLY)

file(GLOB_RECURSE rust_sources CONFIGURE_DEPENDS src/*.rs src/*.c bindings/*)

# postillion_cargo(OUTPUT ARGUMENT...): builds the file of that name with `cargo rustc ARGUMENT...`.
function(postillion_cargo output)
  cmake_path(GET output FILENAME name)
  cmake_path(GET output PARENT_PATH directory)
  string(REGEX REPLACE "^dev$" "debug" profile_dir "${cargo_profile}")
  add_custom_command(OUTPUT "${output}"
    COMMAND "${PROJECT_BINARY_DIR}/with-mpi"
      "${POSTILLION_CARGO}" rustc --locked --profile ${cargo_profile} ${ARGN}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${directory}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${cargo_dir}/${profile_dir}/${name}" "${output}"
    DEPENDS ${rust_sources} Cargo.toml Cargo.lock build.rs include/postillion/mpi_abi.h
      "${PROJECT_BINARY_DIR}/with-mpi"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building ${name} with cargo (${cargo_profile})"
    USES_TERMINAL VERBATIM)
endfunction()

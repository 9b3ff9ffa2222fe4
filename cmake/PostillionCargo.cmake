# Runs cargo, against the MPI and with the C compiler that CMake chose.

find_program(POSTILLION_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT POSTILLION_CARGO)
  message(FATAL_ERROR "Postillion needs Rust: install cargo, with rustup or your package manager")
endif()

set(POSTILLION_CARGO_PROFILE "" CACHE STRING
  "cargo's profile: release, quick or dev. Empty: dev for a Debug build, otherwise release")
set(POSTILLION_CARGO_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
set(POSTILLION_RUST_TARGET "" CACHE STRING "Rust's name for the target, when cross-compiling")
if(CMAKE_CROSSCOMPILING AND NOT POSTILLION_RUST_TARGET
    AND NOT CMAKE_SYSTEM_PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  message(FATAL_ERROR "Name Rust's target, as in "
    "-DPOSTILLION_RUST_TARGET=${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu")
endif()

set(cargo_profile "${POSTILLION_CARGO_PROFILE}")
if(NOT cargo_profile AND CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(cargo_profile dev)
elseif(NOT cargo_profile)
  set(cargo_profile release)
endif()

# Sets `result` to the arguments, quoted for the shell.
function(postillion_quote result)
  list(TRANSFORM ARGN REPLACE "'" "'\\\\''")
  list(TRANSFORM ARGN REPLACE "^(.+)$" "'\\1'")
  list(JOIN ARGN " " text)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# cargo gets CMake's compiler, flags and MPI as one compiler wrapper. Left out are the user's
# warnings and dialect, which are not those of mpi-sys's code, and LTO, whose objects rustc cannot use.
postillion_compiler(compiler C)
list(FILTER compiler EXCLUDE REGEX
  "^-(W[^alp]|W[alp][^,]|pedantic|ansi$|std=|flto|ipo$|O.?$|g$|DNDEBUG$)")
set(flags ${POSTILLION_MPI_FLAGS})
if(POSTILLION_MPI_MARK MATCHES "standard_abi$")
  list(APPEND flags -include "${PROJECT_SOURCE_DIR}/bindings/standard_abi.h")
endif()
postillion_quote(compiler ${compiler} -O2 ${CMAKE_C_COMPILE_OPTIONS_PIC} ${flags})
postillion_quote(libraries ${POSTILLION_MPI_LINK_WORDS})

# Each wrapper has a directory of its own, since cargo would not notice a change in its text.
string(SHA1 key "${compiler} ${libraries} ${POSTILLION_MPI_VERSION}")
string(SUBSTRING "${key}" 0 8 key)
set(cargo_dir "${POSTILLION_CARGO_DIR}/${POSTILLION_MPI_FLAVOR}-${key}")
configure_file(cmake/mpicc.in "${cargo_dir}/mpicc" @ONLY)

set(target_setting "unset CARGO_BUILD_TARGET")
if(POSTILLION_RUST_TARGET)
  string(MAKE_C_IDENTIFIER "CARGO_TARGET_${POSTILLION_RUST_TARGET}_LINKER" name)
  string(TOUPPER "${name}" name)
  set(target_setting "export CARGO_BUILD_TARGET=${POSTILLION_RUST_TARGET} ${name}=\"$MPICC\"")
endif()

# Runs its arguments with that MPI. scripts/test runs `cargo test` through it.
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
    COMMAND "${CMAKE_COMMAND}" -E copy
      "${cargo_dir}/${POSTILLION_RUST_TARGET}/${profile_dir}/${name}" "${output}"
    DEPENDS ${rust_sources} Cargo.toml Cargo.lock build.rs
      include/postillion/mpi_abi.h include/postillion/no_mpi.h "${PROJECT_BINARY_DIR}/with-mpi"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building ${name} with cargo (${cargo_profile})"
    USES_TERMINAL VERBATIM)
endfunction()

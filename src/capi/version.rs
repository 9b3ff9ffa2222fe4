//! The C calls that say which library this is.

const fn number(digits: &str) -> u32 {
    match u32::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("cargo's version parts are numbers"),
    }
}

const VERSION: u32 = number(env!("CARGO_PKG_VERSION_MAJOR")) * 10000
    + number(env!("CARGO_PKG_VERSION_MINOR")) * 100
    + number(env!("CARGO_PKG_VERSION_PATCH"));

/// The library's version, as major * 10000 + minor * 100 + patch.
#[unsafe(no_mangle)]
pub extern "C" fn pst_version() -> u32 {
    VERSION
}

/// Named after the MPI it was compiled for, as `include/postillion/mpi_abi.h` explains.
///
/// cbindgen:ignore
#[unsafe(export_name = env!("POSTILLION_MPI_MARK"))]
pub extern "C" fn mpi_mark() {}

//! The C calls that say which library this is.

pub const PST_VERSION_MAJOR: u32 = 0;
pub const PST_VERSION_MINOR: u32 = 2;
pub const PST_VERSION_PATCH: u32 = 0;
/// The version of this header. `pst_version` gives the library's.
pub const PST_VERSION: u32 =
    PST_VERSION_MAJOR * 10000 + PST_VERSION_MINOR * 100 + PST_VERSION_PATCH;

const _: () = assert!(
    matches!(u32::from_str_radix(env!("CARGO_PKG_VERSION_MAJOR"), 10), Ok(PST_VERSION_MAJOR))
        && matches!(
            u32::from_str_radix(env!("CARGO_PKG_VERSION_MINOR"), 10),
            Ok(PST_VERSION_MINOR)
        )
        && matches!(
            u32::from_str_radix(env!("CARGO_PKG_VERSION_PATCH"), 10),
            Ok(PST_VERSION_PATCH)
        ),
    "the header's version is not the one in Cargo.toml"
);

/// The library's version, as major * 10000 + minor * 100 + patch.
#[unsafe(no_mangle)]
pub extern "C" fn pst_version() -> u32 {
    PST_VERSION
}

/// Named after the MPI it was compiled for, as `include/postillion/mpi_abi.h` explains.
///
/// cbindgen:ignore
#[unsafe(export_name = env!("POSTILLION_MPI_MARK"))]
pub extern "C" fn mpi_mark() {}

//! Compiles the C shims against the MPI that mpi-sys found, or their stand-ins in a build without
//! MPI, and names that MPI's ABI.

use std::path::PathBuf;
use std::{env, fs};

const STAND_INS: &str = "src/mpi/absent.c";

fn main() {
    for path in ["src/mpi", "include/postillion/mpi_abi.h", "include/postillion/no_mpi.h"] {
        println!("cargo::rerun-if-changed={path}");
    }
    let has_mpi = env::var_os("CARGO_FEATURE_MPI").is_some();
    let mut compiler = if has_mpi { mpi_bindings::mpi_compiler() } else { cc::Build::new() };
    compiler.include("include").define("PST_HAS_MPI", if has_mpi { "1" } else { "0" });
    println!("cargo::rustc-env=POSTILLION_MPI_MARK={}", mpi_mark(compiler.clone()));
    if !has_mpi {
        let text = mpi_bindings::stand_in_for_mpi(&compiler).expect("the C compiler works");
        mpi_bindings::source_file("absent.rs", &text);
    }

    let entries = fs::read_dir("src/mpi").expect("src/mpi is readable").flatten();
    let mut shims: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    shims.retain(|path| path.extension() == Some("c".as_ref()));
    shims.retain(|path| path.ends_with(STAND_INS) != has_mpi);
    shims.sort();
    compiler.files(shims).compile("postillion_shim");
}

/// What `PST_MPI_MARK` expands to with this MPI.
fn mpi_mark(mut compiler: cc::Build) -> String {
    let probe =
        mpi_bindings::source_file("mark.c", "#include <postillion/mpi_abi.h>\nPST_MPI_MARK\n");
    let text = compiler.file(probe).expand();
    let text = String::from_utf8_lossy(&text);
    text.split_whitespace().next_back().expect("the probe ends in the mark").to_owned()
}

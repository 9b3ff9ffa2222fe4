//! Compiles the C shims against the MPI that mpi-sys found, and names that MPI's ABI.

use std::fs;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=src/mpi");
    println!("cargo::rerun-if-changed=include/postillion/mpi_abi.h");
    let mut compiler = mpi_bindings::mpi_compiler();
    println!("cargo::rustc-env=POSTILLION_MPI_MARK={}", mpi_mark(compiler.clone()));

    let entries = fs::read_dir("src/mpi").expect("src/mpi is readable").flatten();
    let mut shims: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    shims.retain(|path| path.extension() == Some("c".as_ref()));
    shims.sort();
    compiler.files(shims).compile("postillion_shim");
}

/// What `PST_MPI_MARK` expands to with this MPI.
fn mpi_mark(mut compiler: cc::Build) -> String {
    let probe =
        mpi_bindings::source_file("mark.c", "#include <postillion/mpi_abi.h>\nPST_MPI_MARK\n");
    let text = compiler.include("include").file(probe).expand();
    let text = String::from_utf8_lossy(&text);
    text.split_whitespace().next_back().expect("the probe ends in the mark").to_owned()
}

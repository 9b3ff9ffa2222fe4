//! Compiles the C shims against the MPI that mpi-sys found, and names that MPI's ABI.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=src/mpi");
    println!("cargo::rerun-if-changed=include/postillion/mpi_abi.h");
    println!("cargo::rerun-if-env-changed=MPICC");
    println!("cargo::rerun-if-env-changed=MPI_PKG_CONFIG");
    let mpi = build_probe_mpi::probe().expect("mpi-sys found an MPI in the same way");
    let mut compiler = cc::Build::new();
    compiler.includes(&mpi.include_paths);
    println!("cargo::rustc-env=POSTILLION_MPI_MARK={}", mpi_mark(compiler.clone()));

    let entries = fs::read_dir("src/mpi").expect("src/mpi is readable").flatten();
    let mut shims: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    shims.retain(|path| path.extension() == Some("c".as_ref()));
    shims.sort();
    compiler.files(shims).compile("postillion_shim");
}

/// What `PST_MPI_MARK` expands to with this MPI.
fn mpi_mark(mut compiler: cc::Build) -> String {
    let probe = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("mark.c");
    fs::write(&probe, "#include <postillion/mpi_abi.h>\nPST_MPI_MARK\n").expect("OUT_DIR is ours");
    let text = compiler.include("include").file(probe).expand();
    let text = String::from_utf8_lossy(&text);
    text.split_whitespace().next_back().expect("the probe ends in the mark").to_owned()
}

//! Compiles the C shims against the MPI that mpi-sys found.

fn main() {
    println!("cargo::rerun-if-changed=src/mpi");
    let mpi = build_probe_mpi::probe().expect("no MPI was found");
    let sources = std::fs::read_dir("src/mpi").expect("src/mpi is readable").flatten();
    cc::Build::new()
        .files(
            sources.map(|entry| entry.path()).filter(|path| path.extension() == Some("c".as_ref())),
        )
        .includes(&mpi.include_paths)
        .compile("postillion_shim");
}

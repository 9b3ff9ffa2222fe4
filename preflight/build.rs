//! Looks for libclang and MPI in the way that mpi-sys is about to.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Err(reason) = clang_sys::load_manually() {
        println!(
            "cargo::error=Postillion's build needs libclang, to read mpi.h. Install libclang-dev \
             (Debian, Ubuntu) or clang-devel (Fedora, RHEL), or set LIBCLANG_PATH to its directory."
        );
        eprintln!("{reason}");
    }
    if build_probe_mpi::probe().is_err() {
        println!(
            "cargo::error=Postillion needs MPI. Install libopenmpi-dev (Debian, Ubuntu) or \
             openmpi-devel (Fedora, RHEL), or set MPICC to its compiler wrapper."
        );
    }
}

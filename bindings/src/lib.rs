//! Gives mpi-sys its Rust declarations with a C compiler alone.
//!
//! mpi-sys finds the MPI, compiles its shim and links both. For the declarations it calls bindgen,
//! which needs libclang, and on a cluster that means building LLVM. So Postillion's `Cargo.toml`
//! puts this crate in bindgen's place. It has the few calls that mpi-sys makes, and answers with
//! `declarations.h`, checked against the site's `mpi.h` and with that header's own layouts.
//!
//! Overriding mpi-sys's build script would serve CMake only: under plain cargo nothing could look
//! at `mpi.h` before mpi-sys is compiled.

mod absent;
mod declaration;
mod layout;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub use absent::stand_in_for_mpi;
use declaration::Declaration;

/// The C compiler for the MPI that mpi-sys finds, chosen as mpi-sys chooses it.
pub fn mpi_compiler() -> cc::Build {
    for name in ["MPICC", "MPI_PKG_CONFIG", "CRAY_MPICH_DIR"] {
        println!("cargo:rerun-if-env-changed={name}");
    }
    let mpi = build_probe_mpi::probe().expect("mpi-sys found an MPI in the same way");
    let mut compiler = cc::Build::new();
    match mpi.mpicc {
        Some(wrapper) => compiler.compiler(wrapper),
        None => compiler.includes(mpi.include_paths),
    };
    compiler
}

/// Writes a file for the C compiler in the running build script's own directory.
pub fn source_file(name: &str, text: &str) -> PathBuf {
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join(name);
    fs::write(&path, text).expect("OUT_DIR is writable");
    path
}

pub fn builder() -> Builder {
    Builder { header: PathBuf::new() }
}

/// Takes the options that mpi-sys gives bindgen. Only the header says anything new.
pub struct Builder {
    header: PathBuf,
}

impl Builder {
    pub fn header(self, path: &str) -> Self {
        Self { header: path.into() }
    }

    pub fn clang_arg(self, _: String) -> Self {
        self
    }

    pub fn clang_args(self, _: impl Iterator<Item = String>) -> Self {
        self
    }

    pub fn new_type_alias(self, _: &str) -> Self {
        self
    }

    pub fn derive_partialeq(self, _: bool) -> Self {
        self
    }

    pub fn emit_builtins(self) -> Self {
        self
    }

    /// Ends the build if a declaration differs from that of `mpi.h`.
    pub fn generate(self) -> io::Result<Bindings> {
        let shim = fs::read_to_string(&self.header)?;
        let declarations = Declaration::all();
        let compiler = mpi_compiler();

        let checks: String = declarations.iter().map(|each| each.to_c(&shim)).collect();
        let checks = source_file("declarations.c", &(shim.clone() + &checks));
        compiler.clone().file(checks).compile("postillion_declarations");

        rust_text(compiler, &shim, &declarations).map(Bindings)
    }
}

/// The types of `header`, and the declarations.
fn rust_text(
    compiler: cc::Build,
    header: &str,
    declarations: &[Declaration],
) -> io::Result<String> {
    let types = layout::rust_types(compiler, header)?;
    let items: String = declarations.iter().map(Declaration::to_rust).collect();
    Ok(format!("{types}unsafe extern \"C\" {{\n{items}}}\n"))
}

/// The text of the crate mpi-sys.
pub struct Bindings(String);

impl Bindings {
    pub fn write_to_file(&self, path: impl AsRef<Path>) -> io::Result<()> {
        fs::write(path, &self.0)
    }
}

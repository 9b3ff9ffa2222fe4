//! For a build without MPI: the same declarations, with every call failing and doing nothing. So
//! the library has one source, in which MPI is simply never running.

use std::io;

use crate::declaration::Declaration;

/// What `postillion/no_mpi.h` leaves out. A constant that is no macro here is 0.
const HEADER: &str = "\
#include <postillion/no_mpi.h>
typedef int MPI_Errhandler, MPI_Group, MPI_Info, MPI_Message, MPI_Op, MPI_Request, RSMPI_Fint;
typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count;
typedef struct { int MPI_SOURCE, MPI_TAG, MPI_ERROR; } MPI_Status;
#define MPI_PROC_NULL MPI_PROC_NULL
#define MPI_ANY_SOURCE -1
";

/// Compiles the stand-ins, and gives the Rust that takes the place of mpi-sys. `compiler` must find
/// Postillion's headers.
pub fn stand_in_for_mpi(compiler: &cc::Build) -> io::Result<String> {
    let declarations = Declaration::all();
    let definitions: String = declarations.iter().map(Declaration::to_stand_in).collect();
    let source = crate::source_file("stand_ins.c", &format!("{HEADER}{definitions}"));
    compiler.clone().warnings(false).file(source).compile("postillion_stand_ins");
    crate::rust_text(compiler.clone(), HEADER, &declarations)
}

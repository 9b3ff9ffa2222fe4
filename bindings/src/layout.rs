//! MPI's types, laid out as the site's `mpi.h` has them.

use std::{fs, io};

const HANDLES: [&str; 6] =
    ["MPI_Comm", "MPI_Datatype", "MPI_Errhandler", "MPI_Message", "MPI_Op", "MPI_Request"];
const INTEGERS: [&str; 3] = ["MPI_Aint", "MPI_Count", "RSMPI_Fint"];
const STATUS_FIELDS: [&str; 3] = ["MPI_SOURCE", "MPI_TAG", "MPI_ERROR"];

/// The Rust definitions of the types that `header` includes.
pub fn rust_types(compiler: cc::Build, header: &str) -> io::Result<String> {
    // The cast fails to compile for a handle that is a struct, which is passed differently.
    let scalars = HANDLES.iter().chain(&INTEGERS).map(|name| format!("sizeof(({name})0)"));
    let offsets = STATUS_FIELDS.map(|field| format!("offsetof(MPI_Status, {field})"));
    let status = ["sizeof(MPI_Status)", "_Alignof(MPI_Status)"].map(String::from);
    let questions: Vec<String> = scalars.chain(offsets).chain(status).collect();
    let mut answers = evaluate(compiler, header, &questions)?.into_iter();
    let mut next = || answers.next().expect("each question has its answer");

    let mut rust = String::new();
    for name in HANDLES {
        let inner = if next() == 4 { "::core::ffi::c_int" } else { "*mut ::core::ffi::c_void" };
        rust += "#[repr(transparent)]\n#[derive(Clone, Copy, Debug, PartialEq, Eq)]\n";
        rust += &format!("pub struct {name}(pub {inner});\n");
    }
    for name in INTEGERS {
        rust += &format!("pub type {name} = i{};\n", 8 * next());
    }
    let offsets = STATUS_FIELDS.map(|_| next());
    let (size, alignment) = (next(), next());
    rust += &format!("#[repr(C, align({alignment}))]\n#[derive(Clone, Copy, Debug)]\n");
    rust += "pub struct MPI_Status {\n";
    for offset in (0..size).step_by(4) {
        rust += &match offsets.iter().position(|&public| public == offset) {
            Some(field) => format!("pub {}: ::core::ffi::c_int,\n", STATUS_FIELDS[field]),
            None => format!("private_{offset}: ::core::mem::MaybeUninit<::core::ffi::c_int>,\n"),
        };
    }
    Ok(rust + "}\n")
}

/// The values of C expressions below 256. They are read from an object file, because a program
/// for the compute nodes may not run on the build node.
fn evaluate(mut compiler: cc::Build, header: &str, questions: &[String]) -> io::Result<Vec<u8>> {
    const MARKER: &[u8] = b"answers:";
    let marker: String = MARKER.iter().map(|byte| format!("{byte}, ")).collect();
    let mut text = format!("{header}#include <stddef.h>\n");
    for question in questions {
        text += &format!("_Static_assert({question} < 256, \"a byte holds it\");\n");
    }
    text += &format!("const unsigned char layout[] = {{{marker}{}}};\n", questions.join(", "));

    compiler.flag_if_supported("-fno-lto").file(crate::source_file("layout.c", &text));
    let object = fs::read(&compiler.compile_intermediates()[0])?;
    let mut places = object.windows(MARKER.len() + questions.len());
    let found = places.find_map(|place| place.strip_prefix(MARKER)).map(<[u8]>::to_vec);
    found.ok_or_else(|| io::Error::other("the C compiler made no machine code; turn its LTO off"))
}

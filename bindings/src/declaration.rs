//! Reads `declarations.h`, and writes each declaration for Rust and as a check for the C compiler.

/// A C type and a name, as in `const void *data`.
pub struct Typed {
    c_type: String,
    name: String,
}

pub enum Declaration {
    Function { head: Typed, parameters: Vec<Typed> },
    Constant(Typed),
}

impl Typed {
    fn parse(text: &str) -> Self {
        let text = text.trim();
        let cut = text.rfind([' ', '*']).filter(|cut| cut + 1 < text.len());
        let cut = cut.unwrap_or_else(|| panic!("declarations.h: \"{text}\" needs a name"));
        Self { c_type: text[..=cut].trim().to_owned(), name: text[cut + 1..].to_owned() }
    }

    fn rust_type(&self) -> String {
        let (mut rust, mut constant) = (String::new(), false);
        for word in self.c_type.replace('*', " * ").split_whitespace() {
            match word {
                "const" => constant = true,
                "*" if std::mem::take(&mut constant) => rust.insert_str(0, "*const "),
                "*" => rust.insert_str(0, "*mut "),
                _ if !rust.is_empty() => panic!("declarations.h: cannot read \"{}\"", self.c_type),
                "void" | "char" | "int" | "double" => rust = format!("::core::ffi::c_{word}"),
                _ => rust = word.to_owned(),
            }
        }
        rust
    }
}

impl Declaration {
    pub fn all() -> Vec<Self> {
        let text = include_str!("../declarations.h");
        let code: Vec<&str> = text.lines().filter_map(|line| line.split("//").next()).collect();
        code.join(" ").trim().split_terminator(';').map(Self::parse).collect()
    }

    fn parse(text: &str) -> Self {
        let text = text.trim().trim_start_matches("extern ");
        let Some((head, list)) = text.trim_end_matches(')').split_once('(') else {
            return Self::Constant(Typed::parse(text));
        };
        let parameters = list.split(',').filter(|each| *each != "void").map(Typed::parse).collect();
        Self::Function { head: Typed::parse(head), parameters }
    }

    pub fn to_rust(&self) -> String {
        match self {
            Self::Constant(value) => format!("pub static {}: {};\n", value.name, value.rust_type()),
            Self::Function { head, parameters } => {
                let each = |each: &Typed| format!("r#{}: {}, ", each.name, each.rust_type());
                let list: String = parameters.iter().map(each).collect();
                format!("pub fn {}({list}) -> {};\n", head.name, head.rust_type())
            }
        }
    }

    /// C that compiles only if this is right, and that defines a constant which `shim` lacks.
    pub fn to_c(&self, shim: &str) -> String {
        match self {
            Self::Constant(Typed { c_type, name }) if shim.contains(&format!(" {name};")) => {
                format!("extern {c_type} {name};\n")
            }
            Self::Constant(Typed { c_type, name }) => {
                let value = name.trim_start_matches("RS");
                // A handle or a pointer may be given as a bare 0, so only the size must agree.
                let fits = require(&format!("sizeof({value}) <= sizeof({c_type})"), name);
                format!("{fits}{c_type} {name} = {value};\n")
            }
            Self::Function { head: Typed { c_type, name }, parameters } => {
                let types: Vec<&str> = parameters.iter().map(|each| &*each.c_type).collect();
                let list = if types.is_empty() { "void".to_owned() } else { types.join(", ") };
                let same = format!("_Generic(&{name}, {c_type} (*)({list}): 1, default: 0)");
                // Rust links to the name as it stands.
                format!("#undef {name}\n{}", require(&same, name))
            }
        }
    }

    /// A definition in C for a build without MPI.
    pub fn to_stand_in(&self) -> String {
        match self {
            Self::Constant(Typed { c_type, name }) => {
                let value = name.trim_start_matches("RS");
                format!("{c_type} {name} =\n#ifdef {value}\n{value} +\n#endif\n0;\n")
            }
            Self::Function { head: Typed { c_type, name }, parameters } => {
                let each = |each: &Typed| format!("{} {}", each.c_type, each.name);
                let list: Vec<String> = parameters.iter().map(each).collect();
                format!("{c_type} {name}({}) {{ return 1; }}\n", list.join(", "))
            }
        }
    }
}

fn require(condition: &str, name: &str) -> String {
    format!(
        "_Static_assert({condition}, \"{name} in bindings/declarations.h differs from mpi.h\");\n"
    )
}

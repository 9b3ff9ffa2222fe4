//! The machine that this process runs on.

/// The system's name for it.
pub fn name() -> String {
    nix::unistd::gethostname().map_or("localhost".into(), |name| name.to_string_lossy().into())
}

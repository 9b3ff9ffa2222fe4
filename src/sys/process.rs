//! This process's surroundings: its environment and its host.

use crate::error::Result;
use crate::memory;

/// The environment. Bytes that are not UTF-8 are replaced.
pub fn environment() -> Result<impl Iterator<Item = (String, String)>> {
    // It is copied whole, and module systems make it large.
    memory::check_room(1 << 20)?;
    Ok(std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into())))
}

/// One variable of the environment, if it is set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into())
}

/// Bytes that are the same for all processes under one running kernel, or none if it does not say.
pub fn kernel_id() -> Vec<u8> {
    std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

//! This process's surroundings: its environment, its binaries and its host.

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

/// Whether two addresses lie in one segment of the program or of a library.
#[cfg(target_os = "linux")]
pub fn in_one_binary(one: usize, other: usize) -> bool {
    unsafe extern "C" fn has_both(
        binary: *mut libc::dl_phdr_info,
        _: usize,
        both: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the loader describes a binary that stays during the call, and passes `both` on.
        let (base, segments, both) = unsafe {
            let libc::dl_phdr_info { dlpi_addr, dlpi_phdr, dlpi_phnum, .. } = *binary;
            let segments = std::slice::from_raw_parts(dlpi_phdr, dlpi_phnum.into());
            (dlpi_addr, segments, *both.cast::<[u64; 2]>())
        };
        let mut loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let offsets = both.map(|address| address.wrapping_sub(base));
        loaded.any(|it| offsets.iter().all(|at| at.wrapping_sub(it.p_vaddr) < it.p_memsz)).into()
    }
    let mut both = [one as u64, other as u64];
    // SAFETY: the callback reads its argument as what it is, and only during the call.
    unsafe { libc::dl_iterate_phdr(Some(has_both), (&raw mut both).cast()) != 0 }
}

#[cfg(not(target_os = "linux"))]
pub fn in_one_binary(_: usize, _: usize) -> bool {
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn functions_are_told_apart_by_their_binaries() {
        let (own, other) = (kernel_id as *const () as usize, variable as *const () as usize);
        // SAFETY: the name is a C string.
        let in_libc = unsafe { libc::dlsym(libc::RTLD_NEXT, c"getpid".as_ptr()) }.addr();
        assert!(in_one_binary(own, other) && in_one_binary(in_libc, in_libc));
        assert!(!in_one_binary(own, in_libc) && !in_one_binary(8, 8));
    }
}

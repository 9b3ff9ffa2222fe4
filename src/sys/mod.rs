//! The only user of the operating system and of the processor's own instructions.
//! A port to another system changes this folder alone.

pub mod arithmetic;
pub mod clock;
pub mod cores;
pub mod cpu;
pub mod file;
pub mod host;
pub mod limits;
pub mod memory;
pub mod process;
pub mod quad;
pub mod shared;
pub mod stack;
pub mod stderr;
pub mod uncached;

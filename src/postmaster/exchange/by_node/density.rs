//! When every rank sends large parcels to nearly every far rank, there is nothing to join, and the gates
//! and notices only cost time. The ranks then agree to take some steps as `direct` does.

/// A rank's votes. Those of all ranks are or-ed.
const DENSE: u8 = 1;
const SPARSE: u8 = 2;
/// The direct steps before the ranks vote again.
const LEASE: u32 = if cfg!(test) { 3 } else { 31 };

/// All ranks have the same.
#[derive(Default)]
pub struct Density {
    /// Whether ranks that are not dense say so. They need not until one is, so an empty step writes nothing.
    is_asked: bool,
    lease: u32,
}

impl Density {
    /// Says whether the step that begins is a direct one.
    pub fn begin_step(&mut self) -> bool {
        let is_direct = self.lease > 0;
        self.lease -= u32::from(is_direct);
        is_direct
    }

    /// The vote of a rank that sends large parcels to `reached` of its `far` ranks.
    pub fn vote(&self, reached: usize, far: usize) -> u8 {
        if reached > 0 && 8 * reached >= 7 * far { DENSE } else { SPARSE * u8::from(self.is_asked) }
    }

    pub fn count(&mut self, votes: u8) {
        self.lease = if self.is_asked && votes == DENSE { LEASE } else { 0 };
        self.is_asked = votes & DENSE != 0;
    }
}

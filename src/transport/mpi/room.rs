//! The size of a standing receive, which its sender chooses from what it has sent lately.

use crate::buffer::Place;

/// The size of the listener's receive. MPIs send this much without a handshake, so no sender that
/// has gone off to compute can keep the listener from the others.
pub const LISTENER: usize = 2048;
/// Beyond this a message more costs nothing, and memory set aside on a guess would cost much.
pub const LARGEST: usize = 64 << 20;

/// The smallest room is a block of 2⁹ bytes.
const SMALLEST_SHIFT: u32 = 9;
const IN_SHARED_MEMORY: u8 = 0x80;

/// A size as one byte, with four to each doubling as the pool has them. 0 is no standing receive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room(pub u8);

impl Room {
    pub const NONE: Self = Self(0);

    /// The smallest that takes `size` bytes, or else the largest.
    #[inline(always)]
    pub fn fitting(size: usize) -> Self {
        let last = size.clamp(1 << SMALLEST_SHIFT, LARGEST) - 1;
        let shift = last.ilog2();
        Self(
            (4 * shift as usize + (last >> (shift - 2)) + 2 - 4 * (SMALLEST_SHIFT as usize + 1))
                as u8,
        )
    }

    /// The largest batch that can go where this says.
    #[inline(always)]
    pub fn size(self) -> usize {
        match (self.0 & !IN_SHARED_MEMORY).checked_sub(1) {
            None => LISTENER,
            Some(class) => {
                usize::from(4 + class % 4) << (SMALLEST_SHIFT - 2 + u32::from(class / 4))
            }
        }
    }

    pub fn place(self) -> Place {
        if self.0 & IN_SHARED_MEMORY != 0 { Place::PreferShared } else { Place::Private }
    }
}

/// The sizes of the batches to one rank. Room follows the second largest, so that one burst, or one
/// message to a rank that is otherwise a stranger, sets nothing aside.
#[derive(Default)]
pub struct History {
    largest: u8,
    second: u8,
    /// The largest since the last trim.
    recent: u8,
    /// Whether the receiver passes bodies on to its node.
    pub forwards: bool,
}

impl History {
    /// The room to ask for after a batch of `size` bytes.
    #[inline(always)]
    pub fn after(&self, size: usize) -> Room {
        self.placed(Room(self.second.max(self.largest.min(Self::class(size)))))
    }

    #[inline(always)]
    pub fn note(&mut self, size: usize) {
        let class = Self::class(size);
        self.second = self.second.max(self.largest.min(class));
        (self.largest, self.recent) = (self.largest.max(class), self.recent.max(class));
    }

    /// The size up to which batches fit in `room`, leave it as it is, and need not be noted.
    pub fn usual_in(&self, room: Room) -> usize {
        let known = Room(self.second.min(self.recent));
        let stays = known != Room::NONE && room == self.placed(Room(self.second));
        if stays { known.size() / 9 * 8 } else { 0 }
    }

    /// With an eighth to spare, for sizes that creep up.
    #[inline(always)]
    fn class(size: usize) -> u8 {
        Room::fitting(if size <= LARGEST { size + size / 8 } else { 0 }).0
    }

    #[inline(always)]
    pub fn placed(&self, room: Room) -> Room {
        Room(room.0 | if self.forwards && room != Room::NONE { IN_SHARED_MEMORY } else { 0 })
    }

    /// Forgets what was sent before the last trim, and says whether nothing has been since.
    pub fn trim(&mut self) -> bool {
        let recent = std::mem::take(&mut self.recent);
        (self.largest, self.second) = (self.largest.min(recent), self.second.min(recent));
        recent == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_room_is_the_smallest_that_fits() {
        for size in (0..100_000).chain([LARGEST - 1, LARGEST]) {
            let room = Room::fitting(size);
            assert!(room != Room::NONE && room.size() >= size, "{size}");
            assert!(room == Room(1) || Room(room.0 - 1).size() < size, "{size}");
        }
        assert_eq!(Room::fitting(usize::MAX).size(), LARGEST);
    }
}

//! What a sender's offer says.

use super::Geometry;

/// What a receiver needs to know about a sender's channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelLabel {
    /// How many channels the sender made to this receiver before it.
    pub serial: u64,
    pub scope: u64,
    pub tag: u32,
    pub geometry: Geometry,
}

impl ChannelLabel {
    pub fn to_words(self) -> [u64; 6] {
        let cut = self.geometry;
        let [count, each, total] = [cut.partitions(), cut.partition_bytes(), cut.total()];
        [self.serial, self.scope, self.tag.into(), count as u64, each as u64, total as u64]
    }

    /// `None` if no channel has such a label.
    pub fn from_words([serial, scope, tag, count, each, total]: [u64; 6]) -> Option<Self> {
        let room = count.checked_mul(each).filter(|&room| room <= 1 << 48)?;
        let geometry = Geometry::new(count as usize, each as usize, total as usize);
        let is_sound = (1..1 << 31).contains(&count) && total <= room;
        is_sound.then_some(Self { serial, scope, tag: tag.try_into().ok()?, geometry })
    }
}

//! What a rank tells each neighbour once, so that both find any difference between their halos.

use std::hash::{Hash, Hasher};

use crate::error::{Result, bail};
use crate::ids::Rank;

/// How many of a message's faces are listed. The digest covers the rest.
const LISTED: usize = 31;

/// The faces of one message. Any bits are a valid one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct FaceList {
    bytes: u64,
    digest: u64,
    /// Each face's tag and bytes, by tag. Those that are not used have no bytes.
    faces: [[u64; 2]; LISTED],
}

impl FaceList {
    /// `faces` gives each one's tag and bytes, by tag. None is empty.
    pub fn new(faces: impl Iterator<Item = (u32, usize)>) -> Self {
        let (mut contents, mut digest) = (Self::default(), std::hash::DefaultHasher::new());
        for (index, (tag, bytes)) in faces.enumerate() {
            let face = [u64::from(tag), bytes as u64];
            face.hash(&mut digest);
            contents.bytes += face[1];
            if let Some(entry) = contents.faces.get_mut(index) {
                *entry = face;
            }
        }
        Self { digest: digest.finish(), ..contents }
    }

    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }

    /// Fails unless what `from` sends, which is this, is what `to` expects.
    fn check(&self, expected: &Self, from: Rank, to: Rank) -> Result<()> {
        if self == expected {
            return Ok(());
        }
        let Some((&one, &other)) = self.faces.iter().zip(&expected.faces).find(|(a, b)| a != b)
        else {
            let (sent, expected) = (self.bytes, expected.bytes);
            bail!(
                Mismatch,
                "rank {from} sends {sent} bytes to rank {to}, which expects {expected}; \
                 their faces differ in a tag or a size, after the first {LISTED}"
            );
        };
        // The lower tag is the one that the other side lacks.
        let tag = [one, other].iter().filter(|face| face[1] > 0).map(|face| face[0]).min();
        let tag = tag.unwrap_or_default();
        let [sent, expected] = [one, other].map(|face| if face[0] == tag { face[1] } else { 0 });
        bail!(
            Mismatch,
            "rank {from} sends {sent} bytes with tag {tag} to rank {to}, which expects {expected}"
        )
    }
}

/// A rank's two messages with one neighbour.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Manifest {
    pub sent: FaceList,
    pub expected: FaceList,
}

impl Manifest {
    /// Both ranks come to the same error, word for word.
    pub fn check(&self, own: Rank, theirs: &Self, peer: Rank) -> Result<()> {
        if own > peer {
            return theirs.check(peer, self, own);
        }
        self.sent.check(&theirs.expected, own, peer)?;
        theirs.sent.check(&self.expected, peer, own)
    }
}

//! Real shared memory between the simulated ranks of a node.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Station, World};
use crate::buffer::{Pool, witness};
use crate::ids::Rank;
use crate::sys::clock::Clock;
use crate::sys::shared::SharedFile;
use crate::transport::shm::Shm;

/// After this long a rank that waits sees what another has written.
const CROSSING: Duration = Duration::from_nanos(100);

pub struct SharingNode {
    pub file: Arc<SharedFile>,
    members: Vec<Rank>,
}

/// The node of each rank that shares memory.
pub type Nodes = FxHashMap<Rank, Rc<SharingNode>>;

impl Station {
    /// Shares up to `limit` bytes with the `members` of this rank's node. Each calls it first thing.
    pub fn share_memory(&self, members: &[Rank], limit: usize, pool: &Arc<Pool>) -> Shm {
        let mut world = self.world.borrow_mut();
        let node = Rc::clone(world.nodes.entry(members[0]).or_insert_with(|| {
            Rc::new(SharingNode {
                file: SharedFile::create().unwrap().into(),
                members: members.into(),
            })
        }));
        let shm = Shm::join(Arc::clone(&node.file), self.rank, members, world.due.len(), pool);
        world.nodes.insert(self.rank, node);
        drop(world);
        self.sleep(CROSSING);
        shm.unwrap().limited_to(limit)
    }
}

impl World {
    /// Wakes the node of `rank`, which has just run, if that wrote to shared memory.
    pub(super) fn alert_node(&mut self, rank: Rank) {
        if let Some(node) = self.nodes.get(&rank).filter(|_| witness::WRITTEN.take()).cloned() {
            let time = self.fabric.now() + CROSSING;
            node.members.iter().for_each(|&member| self.alert(member, time));
        }
    }
}

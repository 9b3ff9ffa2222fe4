//! What the host declares: arrays, and the places in them that each neighbour is sent or fills.

use super::manifest::{FaceList, Manifest};
use super::packing::{Motion, Summand};
use super::region::{HaloRegion, MAX_AXES};
use crate::error::{Result, bail, error};
use crate::ids::Rank;
use crate::memory::{boxed, push};
use crate::mpi::datatype::Layout;
use crate::partitioned::staging::Stores;

/// No array or message is larger than a process's address space.
const LARGEST: usize = 1 << 47;

#[derive(Clone, Copy)]
pub struct HaloArray {
    pub items: usize,
    pub item_size: usize,
    /// What an item is made of, if it can be added.
    pub summand: Option<Summand>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HaloAction {
    Send,
    Receive,
    Add,
}

/// Which data a declaration is about.
#[derive(Clone, Copy)]
pub struct Face {
    pub action: HaloAction,
    /// `None` for `MPI_PROC_NULL`.
    pub peer: Option<Rank>,
    pub tag: u32,
    /// `None` for each array in turn.
    pub array: Option<usize>,
}

/// A region, as the host gives it.
pub enum Places<'a> {
    Strided { first: i64, counts: &'a [i64], strides: &'a [i64] },
    Listed(&'a [i64]),
    Datatype { first: i64, layout: Layout },
}

/// One region of one array, and its part of a message.
pub struct Leg {
    pub peer: Rank,
    tag: u32,
    pub motion: Motion,
    array: usize,
    region: usize,
    unit: usize,
    bytes: usize,
    /// Its place in the order of declaration, which is that of unpacking.
    turn: usize,
    /// From `arrange` on: where it starts in its message, and its neighbour's place among them.
    offset: usize,
    pub neighbor: usize,
}

#[derive(Default)]
pub struct HaloPlan {
    arrays: Vec<HaloArray>,
    regions: Vec<HaloRegion>,
    /// From `arrange` on, by neighbour.
    pub packs: Vec<Leg>,
    /// In the order of declaration.
    pub unpacks: Vec<Leg>,
    bytes: usize,
}

impl HaloPlan {
    pub fn arrays(&self) -> &[HaloArray] {
        &self.arrays
    }

    pub fn add_array(&mut self, array: HaloArray) -> Result<()> {
        let HaloArray { items, item_size, summand } = array;
        if !self.regions.is_empty() {
            bail!(State, "the halo already has a region; declare all its arrays first");
        }
        if item_size == 0 {
            bail!(Argument, "the item size is 0, but must be at least 1 byte");
        }
        if let Some(size) = summand.map(Summand::size).filter(|size| item_size % size != 0) {
            bail!(Argument, "an item of {item_size} bytes is not made of numbers of {size}");
        }
        if items.max(1).checked_mul(item_size).is_none_or(|bytes| bytes > LARGEST) {
            bail!(Limit, "no memory can hold {items} items of {item_size} bytes");
        }
        push(&mut self.arrays, array)
    }

    /// Adds all of it or nothing.
    pub fn declare(&mut self, face: Face, places: &Places<'_>) -> Result<()> {
        let before = (self.regions.len(), self.packs.len(), self.unpacks.len(), self.bytes);
        self.try_declare(face, places).inspect_err(|_| {
            self.regions.truncate(before.0);
            self.packs.truncate(before.1);
            self.unpacks.truncate(before.2);
            self.bytes = before.3;
        })
    }

    fn try_declare(&mut self, face: Face, places: &Places<'_>) -> Result<()> {
        let count = self.arrays.len();
        let arrays = match face.array {
            _ if count == 0 => bail!(State, "the halo has no array; call pst_halo_array first"),
            Some(array) if array >= count => {
                bail!(Argument, "array {array} is not in this halo, which has 0 to {}", count - 1)
            }
            Some(array) => array..array + 1,
            None => 0..count,
        };
        // A host works out the places beyond an edge like any others, so they may lie outside.
        let Some(peer) = face.peer else { return push(&mut self.regions, HaloRegion::default()) };
        let shortest = arrays.clone().map(|array| self.arrays[array].items).min().unwrap_or(0);
        for array in arrays.clone() {
            let HaloArray { items, item_size, summand } = self.arrays[array];
            let region = match *places {
                Places::Datatype { first, ref layout } => {
                    let origin = first.saturating_mul(item_size as i64);
                    Some(HaloRegion::of_datatype(layout, origin, items * item_size)?)
                }
                // In items, one region serves every array.
                _ if array > arrays.start => None,
                Places::Strided { counts, .. } if counts.len() > MAX_AXES => {
                    bail!(Limit, "the region has {} axes, and the most is {MAX_AXES}", counts.len())
                }
                Places::Strided { first, counts, strides } => {
                    Some(HaloRegion::strided(first, counts, strides, shortest)?)
                }
                Places::Listed(indices) => Some(HaloRegion::listed(indices, shortest)?),
            };
            region.map_or(Ok(()), |region| push(&mut self.regions, region))?;
            let region = self.regions.len() - 1;
            let unit = if matches!(places, Places::Datatype { .. }) { 1 } else { item_size };
            let (legs, motion) = match face.action {
                HaloAction::Send => (&mut self.packs, Motion::Pack(Stores::Cached)),
                HaloAction::Receive => (&mut self.unpacks, Motion::Unpack),
                HaloAction::Add => {
                    let summand = summand.ok_or_else(|| {
                        error!(Argument, "array {array} cannot be added to: give it a PST_TYPE_")
                    })?;
                    if unit == 1 && !self.regions[region].is_cut_at(summand.size()) {
                        bail!(Argument, "the datatype cuts through the numbers of array {array}");
                    }
                    (&mut self.unpacks, Motion::Add(summand))
                }
            };
            let bytes = self.regions[region].units().saturating_mul(unit);
            self.bytes = self.bytes.saturating_add(bytes);
            if self.bytes > LARGEST {
                bail!(Limit, "the halo has more than 2^47 bytes, which no memory can hold");
            }
            let (tag, turn, offset, neighbor) = (face.tag, legs.len(), 0, 0);
            let leg = Leg { peer, tag, motion, array, region, unit, bytes, turn, offset, neighbor };
            push(legs, leg)?;
        }
        Ok(())
    }

    /// Lays out one message to each neighbour and one from it, with their faces by tag. Returns
    /// the neighbours, by rank.
    pub fn arrange(&mut self) -> Result<Vec<(Rank, Box<Manifest>)>> {
        let mut peers = Vec::new();
        peers.try_reserve_exact(self.packs.len() + self.unpacks.len())?;
        peers.extend(self.packs.iter().chain(&self.unpacks).map(|leg| leg.peer));
        peers.sort_unstable();
        peers.dedup();
        let mut neighbors = Vec::new();
        neighbors.try_reserve_exact(peers.len())?;
        for legs in [&mut self.packs, &mut self.unpacks] {
            legs.sort_unstable_by_key(|leg| (leg.peer, leg.tag, leg.turn));
        }
        for (neighbor, &peer) in peers.iter().enumerate() {
            let [sent, expected] = [&mut self.packs, &mut self.unpacks].map(|legs| {
                let first = legs.partition_point(|leg| leg.peer < peer);
                let end = legs.partition_point(|leg| leg.peer <= peer);
                lay_out(&mut legs[first..end], neighbor)
            });
            neighbors.push((peer, boxed(Manifest { sent, expected })?));
        }
        self.unpacks.sort_unstable_by_key(|leg| leg.turn);
        Ok(neighbors)
    }

    /// Moves one leg's data, by its own motion but for the kind of stores.
    ///
    /// # Safety
    /// `arrays` are as declared, and `message` is the whole of the leg's. Nobody else uses them.
    #[inline]
    pub unsafe fn run(&self, leg: &Leg, motion: Motion, arrays: &[*mut u8], message: *mut u8) {
        let region = &self.regions[leg.region];
        // SAFETY: `declare` checked the region against the array, and `arrange` gave it its room.
        unsafe { motion.run(region, leg.unit, arrays[leg.array], message.add(leg.offset)) };
    }
}

/// Puts the legs of one message end to end.
fn lay_out(legs: &mut [Leg], neighbor: usize) -> FaceList {
    let mut end = 0;
    for leg in legs.iter_mut() {
        (leg.neighbor, leg.offset) = (neighbor, end);
        end += leg.bytes;
    }
    let faces = legs.chunk_by(|one, next| one.tag == next.tag);
    let faces = faces.map(|face| (face[0].tag, face.iter().map(|leg| leg.bytes).sum()));
    FaceList::new(faces.filter(|&(_, bytes)| bytes > 0))
}

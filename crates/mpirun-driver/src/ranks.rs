//! The collectives of [`Communicator`], on MPI.

use std::cell::RefCell;

use mpi::{
    Count,
    collective::{CommunicatorCollectives, SystemOperation},
    datatype::PartitionMut,
    topology::{Color, Communicator as _, SimpleCommunicator},
};
use tensor_core::Communicator;

/// The most bytes that one MPI call moves. MPI counts in an `int`, so longer messages go in pieces;
/// at this size a piece runs at full bandwidth, and the copy that it needs is small.
const PIECE_BYTES: usize = 8 << 20;

/// The ranks of an MPI communicator. It must be dropped before MPI is finalised.
///
/// MPI is called only from the thread that calls these methods, while other threads compute:
/// initialise it with [`mpi::Threading::Funneled`] or more.
pub struct MpiRanks {
    communicator: SimpleCommunicator,
    /// The `mpi` crate has no in-place reduction, so a sum is sent from a copy.
    outgoing: RefCell<Vec<f64>>,
}

impl MpiRanks {
    /// Collective: the ranks of `communicator`, on a duplicate of it, so that the caller's own
    /// messages cannot mix with ours.
    pub fn new(communicator: &impl mpi::topology::Communicator) -> Self {
        Self { communicator: communicator.duplicate(), outgoing: RefCell::default() }
    }
}

impl Communicator for MpiRanks {
    fn rank(&self) -> usize {
        self.communicator.rank() as usize
    }

    fn size(&self) -> usize {
        self.communicator.size() as usize
    }

    fn sum(&self, values: &mut [f64]) {
        let mut outgoing = self.outgoing.borrow_mut();
        for piece in values.chunks_mut(PIECE_BYTES / size_of::<f64>()) {
            outgoing.clear();
            outgoing.extend_from_slice(piece);
            self.communicator.all_reduce_into(&outgoing[..], piece, SystemOperation::sum());
        }
    }

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut lengths = vec![0; self.size()];
        self.communicator.all_gather_into(&bytes.len(), &mut lengths[..]);
        let mut all: Vec<Vec<u8>> = lengths.iter().map(|&l| Vec::with_capacity(l)).collect();

        let step = PIECE_BYTES.div_ceil(self.size());
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let mut incoming = Vec::new();
        for start in (0..longest).step_by(step) {
            let piece = |length: usize| start.min(length)..(start + step).min(length);
            let counts: Vec<Count> = lengths.iter().map(|&l| count(piece(l).len())).collect();
            let mut total = 0;
            let mut offsets = Vec::with_capacity(counts.len());
            for count in &counts {
                offsets.push(total);
                total += count;
            }
            incoming.resize(total as usize, 0);
            let mut parts = PartitionMut::new(&mut incoming[..], &counts[..], &offsets[..]);
            self.communicator.all_gather_varcount_into(&bytes[piece(bytes.len())], &mut parts);
            for ((whole, &offset), &count) in all.iter_mut().zip(&offsets).zip(&counts) {
                whole.extend_from_slice(&incoming[offset as usize..][..count as usize]);
            }
        }
        all
    }

    fn split(&self, group: usize) -> Box<dyn Communicator + '_> {
        let communicator = (self.communicator.split_by_color(Color::with_value(count(group))))
            .expect("a rank with a colour gets a communicator");
        Box::new(Self { communicator, outgoing: RefCell::default() })
    }
}

fn count(value: usize) -> Count {
    value.try_into().expect("pieces and groups are counted in an int")
}

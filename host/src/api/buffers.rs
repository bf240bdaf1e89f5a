//! The buffers that a plan runs on, and what can be checked of their addresses.

use super::{Layout, Port, Signature};
use crate::plan::WORKSPACE_ALIGNMENT;
use crate::{Error, Result};
use std::ops::Range;

/// A run keeps its addresses on the stack. No operation has more ports than this.
const MOST_PORTS: usize = 8;

/// The addresses of the inputs, and then of the outputs.
pub type Addresses = [u64; MOST_PORTS];

/// The memory of one plan.
#[derive(Debug)]
pub struct Buffers {
    /// The inputs' layouts, and then the outputs'.
    layouts: Vec<Layout>,
    /// The same buffers, and then the workspace.
    extents: Vec<Extent>,
    input_count: usize,
    /// The input that the first output replaces.
    replaced: Option<usize>,
}

/// The bytes of one buffer, relative to its address.
#[derive(Debug)]
struct Extent {
    name: &'static str,
    alignment: usize,
    reach: Range<i64>,
    /// Whether every byte in reach is the buffer's own. Other buffers may lie in the gaps of one that has some.
    is_solid: bool,
}

impl Extent {
    fn at(&self, address: u64) -> Range<u64> {
        address.wrapping_add_signed(self.reach.start)..address.wrapping_add_signed(self.reach.end)
    }

    /// Whether the two certainly share a byte.
    fn meets(&self, address: u64, other: &Extent, other_address: u64) -> bool {
        let (own, others) = (self.at(address), other.at(other_address));
        address == other_address
            || (self.is_solid && other.is_solid && own.start < others.end && others.start < own.end)
    }
}

impl Buffers {
    pub fn new(
        signature: &Signature,
        inputs: &[Layout],
        outputs: &[Layout],
        replaced: Option<usize>,
        workspace_bytes: usize,
    ) -> Buffers {
        let layouts = [inputs, outputs].concat();
        assert!(layouts.len() <= MOST_PORTS);
        let extent = |(port, layout): (&Port, &Layout)| {
            let bytes = port.data_type().bytes();
            let reach = layout.reach(bytes);
            let is_solid = layout.is_disjoint() && (reach.end - reach.start) as usize == layout.elements() * bytes;
            Extent { name: port.name(), alignment: bytes, reach, is_solid }
        };
        let reach = 0..workspace_bytes as i64;
        let workspace = Extent { name: "the workspace", alignment: WORKSPACE_ALIGNMENT, reach, is_solid: true };
        let ports = signature.inputs().iter().chain(signature.outputs());
        let extents = ports.zip(&layouts).map(extent).chain([workspace]).collect();
        Buffers { layouts, extents, input_count: inputs.len(), replaced }
    }

    pub fn outputs(&self) -> &[Layout] {
        &self.layouts[self.input_count..]
    }

    /// The bytes that each buffer spans: inputs, outputs, workspace.
    pub fn sizes(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.extents.iter().map(|extent| (extent.reach.end - extent.reach.start) as usize)
    }

    pub fn workspace_bytes(&self) -> usize {
        self.sizes().next_back().expect("the workspace has an extent")
    }

    /// The addresses that each buffer spans.
    pub fn regions(&self, addresses: &[u64], workspace: u64) -> Vec<Range<u64>> {
        self.placed(addresses, workspace).map(|(_, extent, address)| extent.at(address)).collect()
    }

    /// Lists a run's addresses, unless one is null or misaligned, or what is written meets anything else.
    pub fn check(
        &self,
        inputs: impl ExactSizeIterator<Item = u64>,
        outputs: impl Iterator<Item = u64> + Clone,
        workspace: u64,
    ) -> Result<Addresses> {
        let (expected, given) = ([self.input_count, self.outputs().len()], [inputs.len(), outputs.clone().count()]);
        if given != expected {
            return Err(Error::Invalid(format!("the plan's inputs and outputs number {expected:?}, not {given:?}")));
        }
        let mut addresses = Addresses::default();
        addresses.iter_mut().zip(inputs.chain(outputs)).for_each(|(slot, address)| *slot = address);

        let buffers = self.placed(&addresses, workspace).filter(|(_, extent, _)| !extent.reach.is_empty());
        for (_, &Extent { name, alignment, .. }, address) in buffers.clone() {
            if address == 0 || !address.is_multiple_of(alignment as u64) {
                let rule = format!("{name} must be aligned to {alignment} bytes");
                return Err(Error::Invalid(format!("the pointer {address:#x} is null or misaligned: {rule}")));
            }
        }
        for (index, written, address) in buffers.clone().filter(|&(index, ..)| index >= self.input_count) {
            for (earlier, other, other_address) in buffers.clone().take_while(|&(earlier, ..)| earlier < index) {
                let replaces = index == self.input_count && self.replaced == Some(earlier);
                let fault = match (replaces, address == other_address) {
                    (true, true) => continue,
                    (true, false) => format!("must be input {earlier}"),
                    _ if !written.meets(address, other, other_address) => continue,
                    (_, true) if earlier < self.input_count => format!("was not planned to replace input {earlier}"),
                    _ => format!("overlaps {}, at {other_address:#x}", other.name),
                };
                return Err(Error::Invalid(format!("{}, at {address:#x}, {fault}", written.name)));
            }
        }
        drop(buffers);
        Ok(addresses)
    }

    fn placed(&self, addresses: &[u64], workspace: u64) -> impl Iterator<Item = (usize, &Extent, u64)> + Clone {
        let addresses = addresses[..self.layouts.len()].iter().copied().chain([workspace]);
        self.extents.iter().zip(addresses).enumerate().map(|(index, (extent, address))| (index, extent, address))
    }
}

//! Keeps chains of tied registers short.
//!
//! The allocator ties a two-address result to its source, and a block's parameter to its arguments.
//! Its time grows with the square of such a chain's length, so now and then a copy cuts one. Most of
//! those copies end up between equal registers, and are dropped.

use super::{Selector, VReg};
use crate::codegen::mir::Span;
use crate::ir::Value;
use crate::target::Opcode;

/// The links after which a chain is cut.
const MAX_LINKS: u8 = 32;

/// A loop's parameters wait longer, because there the copy runs in every round.
const MAX_LINKS_AT_LOOPS: u8 = 200;

impl Selector<'_> {
    fn copy_of(&self, vreg: VReg) -> Opcode {
        self.target.frame.classes[vreg.class() as usize].copy
    }

    fn tie(&mut self, earlier: VReg, later: VReg) {
        let links = self.facts.links[later.vreg()].saturating_add(1);
        let own = &mut self.facts.links[earlier.vreg()];
        *own = links.max(*own);
    }

    /// The register that `result` should overwrite: `source`, or a copy of it.
    #[inline]
    pub(super) fn overwritten(&mut self, source: VReg, result: VReg) -> VReg {
        if self.facts.links[result.vreg()] >= MAX_LINKS {
            return self.temporary(self.copy_of(source), &[source]);
        }
        self.tie(source, result);
        source
    }

    /// Notes a jump with `args` to the block at `label`.
    pub(super) fn tie_arguments(&mut self, label: u32, args: &[VReg]) {
        let block = &mut self.mir.blocks[label as usize];
        block.heads_loop |= label <= self.home;
        for (&arg, param) in args.iter().zip(block.params.range()) {
            self.tie(arg, self.mir.vregs[param]);
        }
    }

    /// Gives the current block its parameters.
    pub(super) fn parameters(&mut self, params: &[Value]) {
        let (home, start) = (self.home as usize, self.mir.vregs.len());
        let limit = if self.mir.blocks[home].heads_loop { MAX_LINKS_AT_LOOPS } else { MAX_LINKS };
        for &param in params {
            let mut vreg = self.def(param);
            if self.facts.links[vreg.vreg()] >= limit {
                let arriving = self.fresh(self.class(param));
                self.emit(self.copy_of(vreg), &[vreg, arriving]);
                vreg = arriving;
            }
            self.mir.vregs.push(vreg);
        }
        self.mir.blocks[home].params = Span::new(start, self.mir.vregs.len());
    }
}

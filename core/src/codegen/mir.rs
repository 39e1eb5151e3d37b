//! Machine IR over virtual registers, as the allocator sees it.

use std::ops::Range;

use regalloc2::{Block, InstRange, Operand, PRegSet, RegClass, VReg};

use crate::target::Inst;

/// A run of one of [`Mir`]'s lists.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Appends `items` to `list`, and spans them.
    pub fn append<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = list.len();
        list.extend(items);
        Self::new(start, list.len())
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Instructions that the allocator takes as one, and so puts nothing between. That is how flags
/// travel from a comparison to its reader, and results to a return.
#[derive(Debug, Clone, Copy)]
pub struct Bundle {
    pub insts: Span,
    pub operands: Span,
    /// An index into [`Mir::clobbers`].
    pub clobbers: u32,
    pub end: End,
}

/// Whether a bundle ends its block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    No,
    Branch,
    Exit,
}

#[derive(Debug, Clone, Default)]
pub struct MirBlock {
    pub bundles: Span,
    /// These two lie in [`Mir::vregs`]. Only a block with one successor has arguments.
    pub params: Span,
    pub args: Span,
    /// These two lie in [`Mir::edges`].
    pub successors: Span,
    pub predecessors: Span,
    pub cold: bool,
    pub landing: bool,
    pub heads_loop: bool,
}

#[derive(Debug, Default)]
pub struct Mir {
    pub blocks: Vec<MirBlock>,
    pub bundles: Vec<Bundle>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub vregs: Vec<VReg>,
    pub edges: Vec<Block>,
    /// The first set is empty.
    pub clobbers: Vec<PRegSet>,
    pub vreg_count: usize,
    /// The eight-byte slots that a spilled float takes.
    pub float_slots: usize,
    /// Code that follows the blocks and needs no registers: where traps and failed checks go.
    pub stubs: Vec<Inst>,
    pub labels: u32,
}

impl Mir {
    pub fn reset(&mut self, blocks: usize) {
        self.blocks.clear();
        self.blocks.resize(blocks, MirBlock::default());
        self.bundles.clear();
        self.insts.clear();
        self.operands.clear();
        self.vregs.clear();
        self.edges.clear();
        self.clobbers.clear();
        self.clobbers.push(PRegSet::empty());
        self.stubs.clear();
        (self.vreg_count, self.labels) = (0, blocks as u32);
    }

    /// Derives each block's predecessors from the successors.
    pub fn link_predecessors(&mut self) {
        self.edges.iter().for_each(|to| self.blocks[to.index()].predecessors.end += 1);
        let mut next = self.edges.len() as u32;
        for block in &mut self.blocks {
            let count = block.predecessors.end;
            block.predecessors = Span { start: next, end: next };
            next += count;
        }
        self.edges.resize(next as usize, Block::invalid());
        for from in 0..self.blocks.len() {
            for edge in self.blocks[from].successors.range() {
                let predecessors = &mut self.blocks[self.edges[edge].index()].predecessors;
                self.edges[predecessors.end as usize] = Block::new(from);
                predecessors.end += 1;
            }
        }
    }
}

impl regalloc2::Function for Mir {
    fn num_insts(&self) -> usize {
        self.bundles.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let Span { start, end } = self.blocks[block.index()].bundles;
        InstRange::new(regalloc2::Inst(start), regalloc2::Inst(end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.edges[self.blocks[block.index()].successors.range()]
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.edges[self.blocks[block.index()].predecessors.range()]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.vregs[self.blocks[block.index()].params.range()]
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        self.bundles[inst.index()].end == End::Exit
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        self.bundles[inst.index()].end == End::Branch
    }

    fn branch_blockparams(&self, block: Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        &self.vregs[self.blocks[block.index()].args.range()]
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        &self.operands[self.bundles[inst.index()].operands.range()]
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        self.clobbers[self.bundles[inst.index()].clobbers as usize]
    }

    fn num_vregs(&self) -> usize {
        self.vreg_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Int { 1 } else { self.float_slots }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }
}

//! The machine blocks of a function: its own, and those that edges need for their moves.

use crate::ir::cfg::Cfg;
use crate::ir::{Block, Edge, Function, Terminator};

/// What a machine block holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// An IR block.
    Body(Block),
    /// The first or the second edge of a block's branch.
    Edge(Block, u8),
    /// The one indirect jump that every `goto` goes through.
    Dispatcher,
    /// Where that jump arrives on its way to a block.
    Landing(Block),
}

/// Machine blocks in the order of allocation. A block's position is also its label.
#[derive(Debug, Default)]
pub struct Order {
    pub parts: Vec<(u32, Part)>,
    /// The labels of each IR block's parts, and last those of the dispatcher.
    labels: Vec<Labels>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Labels {
    body: u32,
    edges: [Option<u32>; 2],
    landing: Option<u32>,
}

impl Order {
    pub fn compute(&mut self, function: &Function, cfg: &Cfg) {
        self.labels.clear();
        self.labels.resize(function.blocks.len() + 1, Labels::default());
        (0..).zip(&cfg.order).for_each(|(position, b)| self.labels[b.index()].body = position);

        // Each block owns three ranks: for edges into it, for itself, and for its edges back.
        self.parts.clear();
        for (position, &block) in (0..).zip(&cfg.order) {
            let rank = |to: Block| match self.labels[to.index()].body {
                ahead if ahead > position => 3 * ahead,
                _ => 3 * position + 2,
            };
            if block == Cfg::dispatcher(function) {
                self.parts.push((3 * position + 1, Part::Dispatcher));
                self.parts.extend(cfg.labels.iter().map(|&to| (rank(to), Part::Landing(to))));
                continue;
            }
            self.parts.push((3 * position + 1, Part::Body(block)));
            if let Terminator::Branch(_, taken, other) = &function[block].terminator {
                for (arm, edge) in [(0, taken), (1, other)] {
                    if !edge.args.is_empty() || cfg.edges_in[edge.block.index()] > 1 {
                        self.parts.push((rank(edge.block), Part::Edge(block, arm)));
                    }
                }
            }
        }
        self.parts.sort_unstable();

        for (label, &(_, part)) in (0..).zip(&self.parts) {
            match part {
                Part::Body(block) => self.labels[block.index()].body = label,
                Part::Edge(block, arm) => {
                    self.labels[block.index()].edges[arm as usize] = Some(label)
                }
                Part::Dispatcher => self.labels[function.blocks.len()].body = label,
                Part::Landing(block) => self.labels[block.index()].landing = Some(label),
            }
        }
    }

    pub fn body(&self, block: Block) -> u32 {
        self.labels[block.index()].body
    }

    /// Where one arm of `block`'s branch goes first.
    pub fn arm(&self, block: Block, arm: usize, edge: &Edge) -> u32 {
        self.labels[block.index()].edges[arm].unwrap_or(self.body(edge.block))
    }

    /// The address of `block`, unless no `goto` is reachable.
    pub fn landing(&self, block: Block) -> Option<u32> {
        self.labels[block.index()].landing
    }
}

//! The order of a function's blocks, and which dominates which.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Block, Function, Op, Terminator};

/// The control-flow graph.
///
/// One more block follows the function's own: the dispatcher. Every `goto` leads to it, and it
/// leads to every block whose address is taken, which keeps the number of edges linear.
#[derive(Debug, Default)]
pub struct Cfg {
    /// The reachable blocks, each before those that it reaches other than round a loop.
    pub order: Vec<Block>,
    /// The blocks whose address is taken, in ascending order.
    pub labels: Vec<Block>,
    /// For each block, the number of edges that lead to it from reachable blocks.
    pub edges_in: Vec<u32>,
    stack: Vec<(Block, bool)>,
    visited: Vec<bool>,
}

impl Cfg {
    /// The block that stands between every `goto` and its targets.
    pub fn dispatcher(function: &Function) -> Block {
        Block(function.blocks.len() as u32)
    }

    /// Analyses `function`, whose jumps must name blocks that exist.
    pub fn compute(&mut self, function: &Function) {
        self.labels.clear();
        self.labels.extend(function.insts().filter_map(|inst| match function[inst].op {
            Op::BlockAddr(block) => Some(block),
            _ => None,
        }));
        self.labels.sort_unstable();
        self.labels.dedup();

        self.order.clear();
        self.edges_in.clear();
        self.edges_in.resize(function.blocks.len() + 1, 0);
        self.visited.clear();
        self.visited.resize(function.blocks.len() + 1, false);
        self.stack.push((Block::ENTRY, false));
        while let Some((block, finished)) = self.stack.pop() {
            if finished {
                self.order.push(block);
            } else if !std::mem::replace(&mut self.visited[block.index()], true) {
                self.stack.push((block, true));
                // What is pushed first is finished last, and so comes first in the order.
                let mut successors = self.successors(function, block);
                successors.sort_unstable_by_key(|&next| (placed_late(function, next), next));
                for next in successors {
                    self.edges_in[next.index()] += 1;
                    self.stack.push((next, false));
                }
            }
        }
        self.order.reverse();
    }

    fn successors(&self, function: &Function, block: Block) -> SmallVec<[Block; 2]> {
        match function.blocks.get(block.index()).map(|data| &data.terminator) {
            None => self.labels.as_slice().into(),
            Some(Terminator::Goto(..)) => [Self::dispatcher(function)].into_iter().collect(),
            Some(terminator) => terminator.edges().map(|edge| edge.block).collect(),
        }
    }
}

/// Keeps a loop's exit from landing among its blocks. Cold blocks stay beside their branch, where
/// they keep values alive for the shortest stretch; layout moves them away after allocation.
fn placed_late(function: &Function, block: Block) -> u8 {
    match function.blocks.get(block.index()) {
        Some(data) if data.cold => 0,
        Some(data) if matches!(data.terminator, Terminator::Return(_)) => 2,
        _ => 1,
    }
}

/// The dominator tree, numbered so that a query takes constant time.
#[derive(Debug)]
pub struct Dominators {
    /// For each block, its preorder number and the size of its subtree: zero if it is unreachable.
    spans: Vec<(u32, u32)>,
}

impl Dominators {
    /// Finds dominators by the iteration of Cooper, Harvey and Kennedy, over positions in the order.
    pub fn compute(function: &Function, cfg: &Cfg) -> Self {
        const UNKNOWN: u32 = u32::MAX;
        let mut position = vec![UNKNOWN; cfg.edges_in.len()];
        (0..).zip(&cfg.order).for_each(|(at, block)| position[block.index()] = at);
        let mut edges = Vec::new();
        for (from, &block) in (0u32..).zip(&cfg.order) {
            let successors = cfg.successors(function, block);
            edges.extend(successors.iter().map(|to| (position[to.index()], Reverse(from))));
        }
        // Latest predecessor first: the side exits of a long chain then cost one step each.
        edges.sort_unstable();

        let mut parent = vec![UNKNOWN; cfg.order.len()];
        parent[0] = 0;
        loop {
            for into in edges.chunk_by(|a, b| a.0 == b.0) {
                let known = into.iter().map(|e| e.1.0).filter(|&at| parent[at as usize] != UNKNOWN);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (parent[a.max(b) as usize], a.min(b));
                    }
                    a
                });
                parent[into[0].0 as usize] = common.unwrap_or(UNKNOWN);
            }
            // Asking the tree whether it is final costs less than a round that changes nothing, and
            // unless a loop has two entries it is so after the first.
            let (tree, block) = (Self::numbered(&parent, cfg), |at: u32| cfg.order[at as usize]);
            if edges
                .iter()
                .all(|&(to, from)| tree.dominates(block(parent[to as usize]), block(from.0)))
            {
                return tree;
            }
        }
    }

    fn numbered(parent: &[u32], cfg: &Cfg) -> Self {
        let mut size = vec![1; parent.len()];
        (1..parent.len()).rev().for_each(|at| size[parent[at] as usize] += size[at]);
        let mut next_free = vec![1; parent.len()];
        let mut spans = vec![(0, 0); cfg.edges_in.len()];
        spans[0] = (0, size[0]);
        for at in 1..parent.len() {
            let number = next_free[parent[at] as usize];
            next_free[parent[at] as usize] += size[at];
            next_free[at] = number + 1;
            spans[cfg.order[at].index()] = (number, size[at]);
        }
        Self { spans }
    }

    /// Whether every path from the entry to `block` passes `dominator`.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let ((start, size), (number, reachable)) =
            (self.spans[dominator.index()], self.spans[block.index()]);
        reachable == 0 || (start..start + size).contains(&number)
    }
}

//! Programs that change their own code.

use dissent_core::guest::riscv::{Inst, Op, Reg};

use super::builder::{Builder, inst};
use super::catalog::{Family, Regs};
use super::shape::Weights;
use crate::checks::exec::Placed;

/// What a patch replaces. Each has a number in its upper half, and can become the next of its size.
const SITES: &[Op] = &[Op::Addi, Op::Xori, Op::Ori, Op::Lui, Op::CLi, Op::CAddi];

impl Builder<'_, '_> {
    /// An instruction, a store that turns it into another, and `fence.i`: with the store first, or
    /// in a loop that runs the old instruction, perhaps until it is hot, and then the new one.
    pub fn patch(&mut self, weights: &Weights) -> Option<()> {
        (self.catalog.platform.self_modifying && self.regs.depth == 0).then_some(())?;
        self.regs.single_start = true;
        let (pointer, bits) = (self.claim(Regs::MAX, 0)?, self.claim(Regs::MAX, 0)?);
        for reg in [pointer, bits] {
            // Their start values are set below, so nothing else may rely on them or write them.
            self.forget(reg);
            self.regs.reserved |= super::catalog::only(reg);
        }
        let (mut site, mut store) = (0, 0);
        let mut emit_store = |builder: &mut Self| {
            store = builder.emit_exactly(inst(Op::Sw, Reg::Zero, pointer, bits, 0))?;
            if builder.entropy.one_in(4) {
                builder.attempt(|builder| builder.plain(Family::Integer));
            }
            builder.emit_exactly(Inst::blank(Op::FenceI)).map(drop)
        };
        let mut emit_site = |builder: &mut Self| {
            for _ in 0..builder.entropy.pick(&[0, 0, 1, 3]) {
                builder.gadget(weights);
            }
            let op = builder.pick_among(SITES)?;
            let old = builder.fill(op)?;
            let rd = old.rd;
            (rd != Reg::Zero).then_some(())?;
            site = builder.emit_exactly(old)?;
            builder.pin(rd);
            Some(())
        };
        match self.entropy.below(8) {
            0 | 1 => {
                emit_store(self)?;
                emit_site(self)?;
            }
            kind => drop(self.repeat(2, |builder| {
                let turns = if kind == 2 || kind == 3 {
                    builder.hot_turns().min(if kind == 2 { 4200 } else { 270 })
                } else {
                    1
                };
                if turns > 1 {
                    builder.repeat(turns, &mut emit_site).map(drop)?
                } else {
                    emit_site(builder)?
                }
                emit_store(builder)
            })?),
        }
        self.aim_store(store, site)
    }

    /// The bits of `old` with another immediate, or with another opcode. It names the same registers.
    fn replacement(&mut self, old: Inst) -> Option<u32> {
        let op = match old.op {
            Op::Lui => Op::Auipc,
            Op::CLi => Op::CAddi,
            Op::CAddi => Op::CLi,
            _ => Op::Andi,
        };
        let new = if self.entropy.one_in(3) && self.catalog.allows(op) {
            Inst { op, rs1: if op == Op::CAddi { old.rd } else { old.rs1 }, ..old }.encode()
        } else if old.size() == 2 {
            old.encode() ^ (self.entropy.between(1, 31) as u32) << 2
        } else {
            old.encode() ^ (self.entropy.between(1, 255) as u32) << self.entropy.pick(&[20, 24])
        };
        let decoded = Inst::decode(self.catalog.isa, &new.to_le_bytes())?;
        (!decoded.is_illegal() && self.catalog.allows(decoded.op)).then_some(new)
    }

    /// Makes the store at `store` change the instruction at `site`.
    fn aim_store(&mut self, store: usize, site: usize) -> Option<()> {
        let Placed { address, inst: old } = self.code[site];
        let new = self.replacement(old)?;
        let op = self.pick_among(&[Op::Sw, Op::Sw, Op::Sw, Op::Sh, Op::Sb, Op::AmoswapW])?;
        let (size, changed) = (u32::from(op.row().meaning.access_size()?), new ^ old.encode());
        let skipped = changed.trailing_zeros() / 8 / size * size;
        let covers = u64::from(changed) >> (8 * (skipped + size)) == 0;
        let may_be_misaligned = self.mix.misaligned && op != Op::AmoswapW;
        let is_aligned = address.is_multiple_of(size.into());
        (covers && skipped + size <= old.size().into() && (is_aligned || may_be_misaligned))
            .then_some(())?;
        let store = &mut self.code[store].inst;
        store.op = op;
        self.regs.start_values[store.rs1 as usize] = address + u64::from(skipped);
        self.regs.start_values[store.rs2 as usize] = (new >> (8 * skipped)).into();
        Some(())
    }
}

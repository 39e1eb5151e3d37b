//! Programs that change their own code.

use dissent_core::guest::riscv::{Inst, Op, Reg};

use super::builder::{Builder, inst};
use super::catalog::{Family, Regs};
use super::shape::Weights;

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
            let op = builder.pick_among(&[Op::Addi, Op::Xori, Op::Lui])?;
            let rd = builder.temporary(Regs::MAX)?;
            let old = Inst { rd, ..builder.fill(op)? };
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
                let turns = if kind == 2 { builder.hot_turns().min(4200) } else { 1 };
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

    /// Makes the store at `store` change the immediate of the instruction at `site`.
    fn aim_store(&mut self, store: usize, site: usize) -> Option<()> {
        let (address, old) = (self.code[site].address, self.code[site].inst.encode());
        let new = old ^ (self.entropy.between(1, 255) as u32) << 24;
        let whole = address.is_multiple_of(4);
        let ops: &[Op] = match (whole, self.mix.misaligned) {
            (true, _) => &[Op::Sw, Op::Sw, Op::Sh, Op::Sb, Op::AmoswapW],
            (false, true) => &[Op::Sw, Op::Sh, Op::Sb],
            (false, false) => &[Op::Sh, Op::Sb],
        };
        let op = self.pick_among(ops)?;
        let skipped = 4 - op.row().meaning.access_size()?;
        let store = &mut self.code[store].inst;
        store.op = op;
        self.regs.start_values[store.rs1 as usize] = address + u64::from(skipped);
        self.regs.start_values[store.rs2 as usize] = (new >> (8 * skipped)).into();
        Some(())
    }
}

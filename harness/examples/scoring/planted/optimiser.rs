//! Mistakes of emulators that fuse, cache, predict and compile.

use dissent_core::guest::riscv::Op::*;
use dissent_core::guest::riscv::{Meaning, Reg};

use super::Emulator;

fn crosses_page(address: u64, size: u8) -> bool {
    address % 4096 + u64::from(size) > 4096
}

/// Runs the instruction that was here when this address first ran, if `stale` says so of the two.
fn run_stale(e: &mut Emulator, stale: fn(&Emulator, u32, u32) -> bool) {
    let new = e.now.inst.encode();
    let old = e.first(new.into());
    if stale(e, old as u32, new) {
        e.now.inst = e.decode(old);
    }
}

super::mistakes! { e;
    // Fusion
    fused_multiply_writes_x0 Sequence After {
        let (high, low, n) = (e.back(2), e.back(1), e.now);
        let fused = high.is(Mulh) && low.is(Mul) && (high.inst.rs1, high.inst.rs2) == (low.inst.rs1, low.inst.rs2);
        if fused && low.inst.rd == Reg::Zero && n.inst.rs1 == Reg::Zero && (n.is(Add) || n.is(Addi)) {
            e.set(n.result.wrapping_add(low.a.wrapping_mul(low.b)));
        }
    }
    far_call_drops_the_upper_part Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Auipc) && n.is(Jalr) && p.writes(n.inst.rs1) && n.inst.rd != p.inst.rd { e.set_x(p.inst.rd, p.old) }
    }
    div_rem_pair_ignores_overlap Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Div) && n.is(Rem) && (p.inst.rs1, p.inst.rs2) == (n.inst.rs1, n.inst.rs2) && p.b != 0 {
            e.set((p.a as i64).wrapping_rem(p.b as i64) as u64);
        }
    }
    lui_addiw_adds_in_64_bits Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Lui) && n.is(Addiw) && p.writes(n.inst.rs1) { e.set(n.a.wrapping_add(n.inst.imm as u64)) }
    }
    lui_addi_near_miss_drops_a_write Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Lui) && n.is(Addi) && p.writes(n.inst.rs1) && n.inst.rd != p.inst.rd { e.set_x(p.inst.rd, p.old) }
    }
    shift_pair_is_always_a_zero_extension Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Slli) && n.is(Srli) && p.inst.imm == 32 && p.writes(n.inst.rs1) && p.inst.rd == n.inst.rd {
            e.set(p.a as u32 as u64);
        }
    }
    compare_and_branch_drops_the_flag Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Sltu) && n.is(Bne) && p.writes(n.inst.rs1) && n.inst.rs2 == Reg::Zero { e.set_x(p.inst.rd, p.old) }
    }
    carry_idiom_ignores_overlap Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Add) && n.is(Sltu) && p.writes(n.inst.rs1) && n.inst.rs2 == p.inst.rs1 {
            e.set((p.result < p.a).into());
        }
    }
    indexed_load_drops_the_sum Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Add) && n.loads() && p.writes(n.inst.rs1) && n.inst.rd != p.inst.rd { e.set_x(p.inst.rd, p.old) }
    }
    load_pair_keeps_the_old_base Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Ld) && n.is(Ld) && p.writes(p.inst.rs1) && n.inst.rs1 == p.inst.rs1 {
            e.set(e.peek(p.a.wrapping_add(n.inst.imm as u64), 8));
        }
    }
    jump_into_a_fused_pair_runs_both Sequence After {
        let (n, before) = (e.now, e.decode(e.peek(e.now.pc - 4, 4)));
        if e.block.is_empty() && n.is(Addi) && before.op == Lui && before.rd == n.inst.rs1 && before.rd == n.inst.rd {
            e.set((before.imm as u64).wrapping_add(n.inst.imm as u64));
        }
    }

    // What a translator knows of registers
    constant_outlives_a_comparison Sequence After {
        let (lui, p, n) = (e.back(2), e.back(1), e.now);
        if lui.is(Lui) && p.is(FeqS) && n.is(Addi) && lui.writes(n.inst.rs1) && p.writes(n.inst.rs1) {
            e.set(lui.result.wrapping_add(n.inst.imm as u64));
        }
    }
    constant_outlives_an_atomic Sequence After {
        let (n, is_atomic) = (e.now, |meaning| matches!(meaning, Meaning::Atomic(..)));
        let known = e.latest(|p| p.writes(n.inst.rs1) && !is_atomic(p.inst.meaning()));
        if let Some(p) = known.filter(|p| p.inst.meaning() == Meaning::Constant) && n.is(Addi) {
            e.set(p.result.wrapping_add(n.inst.imm as u64));
        }
    }
    copy_outlives_its_source Sequence After {
        let n = e.now;
        let copy = e.latest(|p| p.writes(n.inst.rs1)).filter(|p| p.is(Addi) && p.inst.imm == 0);
        if let Some(p) = copy && n.is(Xor) { e.set(e.x(p.inst.rs1) ^ n.b) }
    }
    extension_after_lwu_is_dropped Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Lwu) && n.is(Addiw) && n.inst.imm == 0 && p.writes(n.inst.rs1) { e.set(n.a) }
    }
    folded_shift_takes_the_whole_count Sequence After {
        let n = e.now;
        let known = e.latest(|p| p.writes(n.inst.rs2)).is_some_and(|p| p.is(Addi) && p.inst.rs1 == Reg::Zero);
        if n.is(Srl) && known && n.b > 63 { e.set(0) }
    }
    common_subexpression_outlives_a_write Sequence After {
        let n = e.now;
        let same = e.latest(|p| p.is(Mul) && (p.inst.rs1, p.inst.rs2) == (n.inst.rs1, n.inst.rs2));
        if let Some(p) = same.filter(|p| p.inst.rd != Reg::Zero) && n.is(Mul) { e.set(p.result) }
    }
    load_to_x0_is_seen_by_the_next Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.loads() && p.inst.rd == Reg::Zero && n.is(Or) && n.inst.rs2 == Reg::Zero { e.set(n.a | p.memory) }
    }
    rounding_mode_is_read_once_a_block Sequence Before {
        let at_entry = e.block.first().map_or(e.now.fcsr, |first| first.fcsr) >> 5;
        if e.now.is(FdivD) && e.now.inst.imm == 7 && at_entry < 5 { e.now.inst.imm = at_entry.into() }
    }
    pending_flags_are_not_read Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(FmulS) && n.is(Csrrs) && n.inst.imm == 1 { e.set((p.fcsr & 31).into()) }
    }
    box_is_assumed_after_a_single_result Sequence After {
        let (single, p, n) = (e.back(2), e.back(1), e.now);
        let same = single.inst.rd == n.inst.rs1 && p.inst.rd == n.inst.rs1;
        let gives_single = single.is(Flw) || single.is(FaddS) || single.is(FmvWX);
        if same && gives_single && p.is(FmvDX) && n.inst.op.row().mnemonic.ends_with(".s") { e.set_fcsr(n.fcsr ^ 1) }
    }

    // What it knows of memory
    forwarded_store_is_not_narrowed Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Sw) && n.is(Lw) && (p.inst.rs1, p.inst.imm) == (n.inst.rs1, n.inst.imm) { e.set(p.b) }
    }
    load_is_reused_across_an_aliased_store Sequence After {
        let (first, store, n) = (e.back(2), e.back(1), e.now);
        let same = first.inst.op == n.inst.op && (first.inst.rs1, first.address) == (n.inst.rs1, n.address);
        if n.loads() && same && store.stores() && store.inst.rs1 != n.inst.rs1 && first.inst.rd != Reg::Zero {
            e.set(first.result);
        }
    }
    forwarding_misses_a_partial_store Sequence After {
        let n = e.now;
        let whole = e.latest(|p| p.stores() && (p.address, p.size) == (n.address, 8));
        if let Some(p) = whole && n.is(Ld) && e.back(1).is(Sb) { e.set(p.b) }
    }
    wide_store_dies_under_a_narrow_one Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Sd) && n.is(Sw) && (p.inst.rs1, p.inst.imm) == (n.inst.rs1, n.inst.imm) {
            e.poke(p.address + 4, 4, p.memory >> 32);
        }
    }
    float_store_does_not_reach_an_integer_load Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Fsd) && n.is(Ld) && p.address == n.address { e.set(p.memory) }
    }
    reservation_outlives_sc Sequence After {
        let n = e.now;
        if n.is(LrD) || n.is(LrW) { e.notes.insert(1, n.address); }
        if n.is(ScD) && e.notes.get(&1) == Some(&n.address) {
            e.leave(n.b);
            e.set(0);
        }
    }
    page_cache_has_a_short_tag Placement After {
        let (p, n) = (e.back(1), e.now);
        let differ = (p.address ^ n.address) >> 12;
        if n.is(Lbu) && p.loads() && differ != 0 && differ & 0xff == 0 {
            e.set(e.peek(p.address & !0xfff | n.address & 0xfff, 1));
        }
    }

    // Predictions
    return_goes_where_the_call_came_from Sequence After {
        let n = e.now;
        if n.is(Jal) && n.inst.rd == Reg::Ra { e.notes.insert(0, n.end()); }
        if n.is(Jalr) && (n.inst.rd, n.inst.rs1, n.inst.imm) == (Reg::Zero, Reg::Ra, 0) && let Some(back) = e.notes.remove(&0) {
            e.go_to(back);
        }
        if n.is(Ld) && n.inst.rd == Reg::Ra || n.is(CJr) { e.notes.clear() }
    }
    indirect_jump_keeps_its_first_target Sequence After {
        if e.now.is(Jalr) && e.now.inst.rs1 != Reg::Ra {
            let target = e.first(e.machine.pc());
            e.go_to(target);
        }
    }

    // Edges and distances
    instruction_across_pages_loses_its_upper_half Placement Before {
        if crosses_page(e.now.pc, e.now.inst.size()) { e.now.inst = e.decode(e.peek(e.now.pc, 2)) }
    }
    load_across_pages_wraps Placement After {
        let n = e.now;
        if n.is(Lwu) && crosses_page(n.address, 4) { e.set(e.peek(n.address, (4096 - n.address % 4096) as u8)) }
    }
    store_across_pages_loses_its_last_byte Placement After {
        let n = e.now;
        if n.stores() && crosses_page(n.address, n.size) {
            e.poke(n.address + u64::from(n.size) - 1, 1, n.memory >> (8 * n.size - 8));
        }
    }
    branch_of_the_lowest_offset Placement After {
        if e.now.branches() && e.now.inst.imm == -4096 && e.taken() { e.go_to(e.now.pc + 4096) }
    }
    c_j_of_the_highest_offset Placement After {
        if e.now.is(CJ) && e.now.inst.imm == 2046 { e.go_to(e.now.pc - 2) }
    }
    jal_drops_bit_19 Placement After {
        if e.now.is(Jal) && e.now.inst.rd != Reg::Zero && e.now.inst.imm >= 1 << 19 { e.go_to(e.machine.pc() - (1 << 19)) }
    }
    auipc_at_the_end_of_a_page Placement After {
        if e.now.is(Auipc) && e.now.end() % 4096 == 0 { e.set(e.now.result.wrapping_add(4096)) }
    }
    auipc_rounds_the_pc_down Placement After {
        if e.now.is(Auipc) { e.set(e.now.result & !3) }
    }
    block_of_64_drops_a_write Placement After {
        if e.block.len() == 63 && e.now.size == 0 && e.now.writes(e.now.inst.rd) { e.set(e.now.old) }
    }
    block_over_1000_has_a_stale_pc Placement After {
        if e.block.len() > 1000 && e.now.is(Auipc) { e.set(e.now.result.wrapping_sub(4)) }
    }

    // Hot code
    hot_slti_of_x0 Heat After {
        if e.heat >= 4096 && e.now.is(Slti) && e.now.inst.rs1 == Reg::Zero { e.set(0) }
    }
    hot_sraw_is_logical Heat After {
        if e.heat >= 50 && e.now.is(Sraw) { e.set((e.now.a as u32 >> (e.now.b & 31)) as i32 as u64) }
    }
    hot_lb_zero_extends Heat After {
        if e.heat >= 1000 && e.now.is(Lb) { e.set(e.now.memory) }
    }
    hot_divu_by_zero Heat After {
        if e.heat >= 2000 && e.now.is(Divu) && e.now.b == 0 { e.set(0) }
    }
    hot_fadd_ignores_the_mode Heat Before {
        if e.heat >= 500 && e.now.is(FaddD) { e.now.inst.imm = 0 }
    }
    hot_bge_is_strict Heat After {
        if e.heat >= 200 && e.now.is(Bge) && e.now.a == e.now.b { e.take(false) }
    }
    hot_load_is_hoisted Heat After {
        if e.heat >= 300 && e.now.is(Lw) {
            let value = e.first(e.now.result);
            e.set(value);
        }
    }
    hot_side_exit_loses_a_write Heat After {
        let (p, taken) = (e.back(1), u64::from(e.taken()));
        if e.now.branches() && e.now.inst.imm > 0 && e.first(taken) != taken && e.heat >= 256 && p.is(Xor) {
            e.set_x(p.inst.rd, p.old);
        }
    }
    hot_x0_is_not_read_by_any_store Heat After {
        if e.heat >= 128 && e.now.stores() && e.now.inst.rs2 == Reg::Zero && e.now.size < 8 { e.leave(e.now.a) }
    }

    // Stale code
    code_is_never_decoded_again Sequence Before { run_stale(e, |_, _, _| true) }
    patch_of_the_upper_half_is_missed Sequence Before {
        run_stale(e, |_, old, new| old as u16 == new as u16)
    }
    patch_of_a_compressed_instruction_is_missed Sequence Before {
        run_stale(e, |_, old, _| old & 3 != 3)
    }
    patch_on_a_second_page_is_missed Placement Before {
        run_stale(e, |e, _, _| e.block.first().is_some_and(|first| first.pc >> 12 != e.now.pc >> 12))
    }
    hot_code_is_never_compiled_again Heat Before {
        if e.heat >= 100 { run_stale(e, |_, _, _| true) }
    }
}

//! Further mistakes of every kind, narrower than the rest.

use dissent_core::guest::riscv::Op::*;
use dissent_core::guest::riscv::{Meaning, NAN_BOX, Reg};

const MIN: u64 = 1 << 63;

super::mistakes! { e;
    // Values
    divu_takes_a_32_bit_shortcut Operands After {
        let n = e.now;
        if n.is(Divu) && (n.a | n.b) >> 32 == 0 && n.b != 0 { e.set(n.result as i32 as u64) }
    }
    mulw_overflows_to_exactly_the_minimum Operands After {
        let n = e.now;
        if n.is(Mulw) && i64::from(n.a as i32) * i64::from(n.b as i32) == 1 << 31 { e.set(1 << 31) }
    }
    sra_by_63_of_a_register Operands After {
        if e.now.is(Sra) && e.now.b == 63 && e.now.a >= MIN { e.set(1) }
    }
    add_loses_the_carry_between_full_halves Operands After {
        let n = e.now;
        if n.is(Add) && n.a as u32 == u32::MAX && n.b as u32 == 1 { e.set(n.result.wrapping_sub(1 << 32)) }
    }
    sub_from_x0_of_the_minimum Operands After {
        if e.now.is(Sub) && e.now.inst.rs1 == Reg::Zero && e.now.b == MIN { e.set(!MIN) }
    }
    andi_2047_keeps_a_bit_more Operands After {
        if e.now.is(Andi) && e.now.inst.imm == 2047 { e.set(e.now.a & 4095) }
    }
    all_three_registers_the_same Operands After {
        let n = e.now;
        if n.is(Remuw) && n.inst.rd == n.inst.rs1 && n.inst.rd == n.inst.rs2 { e.set(n.a) }
    }
    amomaxu_of_equal_low_halves Operands After {
        let n = e.now;
        if n.is(AmomaxuD) && n.memory as u32 == n.b as u32 { e.leave(n.memory) }
    }
    amoadd_carries_into_the_next_word Operands After {
        let n = e.now;
        if n.is(AmoaddW) && (n.memory + u64::from(n.b as u32)) >> 32 == 1 {
            e.poke(n.address + 4, 1, e.peek(n.address + 4, 1) + 1);
        }
    }
    released_amo_returns_the_new_value Operands After {
        if e.now.is(AmoxorD) && e.now.inst.imm == 3 { e.set(e.now.memory ^ e.now.b) }
    }
    store_of_its_own_base Operands After {
        if e.now.is(Sh) && e.now.inst.rs1 == e.now.inst.rs2 { e.leave(e.now.address) }
    }
    store_of_the_lowest_offset Operands After {
        if e.now.is(Sw) && e.now.inst.imm == -2048 { e.leave(e.now.memory) }
    }
    branch_on_one_register_twice Operands After {
        if e.now.is(Bge) && e.now.inst.rs1 == e.now.inst.rs2 && e.now.inst.rs1 != Reg::Zero { e.take(false) }
    }
    csrrc_with_a_zero_mask_clears Operands After {
        let n = e.now;
        if n.is(Csrrc) && n.inst.rs1 != Reg::Zero && n.a == 0 && n.inst.imm == 3 { e.set_fcsr(0) }
    }
    frm_takes_four_bits Operands After {
        if e.now.is(Csrrw) && e.now.inst.imm == 2 && e.now.a & 8 != 0 { e.set_fcsr(e.fcsr() | 1) }
    }
    fcvt_lu_of_the_largest_that_fits Operands After {
        if e.now.is(FcvtLuD) && e.now.f[0] == 0x43ef_ffff_ffff_ffff { e.set(u64::MAX) }
    }
    fcvt_l_of_the_lowest_is_invalid Operands After {
        if e.now.is(FcvtLS) && e.now.f[0] == NAN_BOX | 0xdf00_0000 { e.set_fcsr(e.fcsr() | 16) }
    }
    fcvt_w_adds_a_half Operands After {
        let n = e.now;
        if n.is(FcvtWD) && n.mode() == Some(4) && n.double(0).abs() < 1.0 {
            e.set((n.double(0) + 0.5f64.copysign(n.double(0))) as i64 as u64);
        }
    }
    exact_subnormals_raise_underflow Operands After {
        if e.now.is(FmulD) && f64::from_bits(e.float_result()).is_subnormal() { e.set_fcsr(e.fcsr() | 2) }
    }
    fdiv_of_infinity_by_zero_is_flagged Operands After {
        let n = e.now;
        if n.is(FdivS) && n.single(0).is_infinite() && n.single(1) == 0.0 { e.set_fcsr(e.fcsr() | 8) }
    }
    fmsub_overflows_in_the_product Operands After {
        let product = e.now.double(0) * e.now.double(1);
        if e.now.is(FmsubD) && product.is_infinite() && f64::from_bits(e.float_result()).is_finite() && e.now.mode() == Some(0) {
            e.set_float(product.to_bits());
        }
    }
    fmadd_writes_before_it_reads_the_addend Operands After {
        if e.now.is(FmaddS) && e.now.inst.rd == e.now.inst.rs3() { e.set_single(2.0 * e.now.single(0) * e.now.single(1)) }
    }
    float_move_skips_the_box_check Operands After {
        if e.now.is(FsgnjS) && e.now.inst.rs1 == e.now.inst.rs2 { e.set_float(e.now.f[0]) }
    }
    flw_into_ft0_is_dropped_like_x0 Operands After {
        if e.now.is(Flw) && e.now.inst.rd == Reg::Zero { e.set_float(0) }
    }
    high_registers_share_a_spill_slot Operands After {
        let n = e.now;
        if n.is(Mulh) && n.inst.rs1 >= Reg::T3 && n.inst.rs2 >= Reg::T3 { e.set(((i128::from(n.b as i64).pow(2)) >> 64) as u64) }
    }

    // Sequences
    two_additions_fold_into_twelve_bits Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Addi) && n.is(Addi) && p.writes(n.inst.rs1) && p.inst.rd == n.inst.rd && p.inst.imm + n.inst.imm > 2047 {
            e.set(n.result.wrapping_sub(4096));
        }
    }
    two_shifts_add_their_counts Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Slli) && n.is(Slli) && p.writes(n.inst.rs1) { e.set(p.a << ((p.inst.imm + n.inst.imm) % 64)) }
    }
    rotate_idiom_drops_its_temporary Sequence After {
        let (left, right, n) = (e.back(2), e.back(1), e.now);
        if left.is(Slli) && right.is(Srli) && n.is(Or) && left.inst.imm + right.inst.imm == 64 && right.inst.rd != n.inst.rd {
            e.set_x(right.inst.rd, right.old);
        }
    }
    compressed_pair_fuses_wrongly Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(CLui) && n.is(CAddi) && p.writes(n.inst.rd) && n.inst.imm < 0 { e.set(n.result.wrapping_add(4096)) }
    }
    pc_relative_load_drops_the_base Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Auipc) && n.is(Ld) && p.writes(n.inst.rs1) && n.inst.rd != p.inst.rd { e.set_x(p.inst.rd, p.old) }
    }
    store_then_increment_uses_the_new_base Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.stores() && n.is(Addi) && n.writes(p.inst.rs1) && n.inst.rs1 == p.inst.rs1 { e.poke(p.address, p.size, p.memory) }
    }
    dead_comparison_raises_no_flags Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(FltD) && n.writes(p.inst.rd) && n.inst.rs1 != p.inst.rd && n.inst.rs2 != p.inst.rd { e.set_fcsr(p.fcsr) }
    }
    branch_reuses_the_flags_of_a_subtraction Sequence After {
        let (p, n) = (e.back(1), e.now);
        if p.is(Sub) && n.is(Blt) && p.writes(n.inst.rs1) && n.inst.rs2 == Reg::Zero { e.take((p.a as i64) < p.b as i64) }
    }
    static_mode_leaks_to_the_next_operation Sequence Before {
        let p = e.back(1);
        if e.now.is(FmulS) && e.now.inst.imm == 7 && p.mode().is_some() { e.now.inst.imm = p.inst.rounding().into() }
    }
    division_by_a_known_power_of_two_shifts Sequence After {
        let (p, n) = (e.back(1), e.now);
        let known = p.writes(n.inst.rs2) && (p.is(CLi) || p.is(Addi) && p.inst.rs1 == Reg::Zero);
        if n.is(Div) && known && n.b.is_power_of_two() { e.set((n.a as i64 >> n.b.trailing_zeros()) as u64) }
    }
    known_constant_crosses_a_join Sequence After {
        let (n, before) = (e.now, e.decode(e.peek(e.now.pc - 4, 4)));
        if e.block.is_empty() && n.is(Add) && before.op == Addi && before.rs1 == Reg::Zero && before.rd != Reg::Zero && before.rd == n.inst.rs1 {
            e.set(n.b.wrapping_add(before.imm as u64));
        }
    }
    helper_call_clobbers_a_dirty_register Sequence After {
        let p = e.back(1);
        if e.now.is(FsqrtD) && p.writes(Reg::T1) { e.set_x(Reg::T1, p.old) }
    }
    twenty_live_results_spill_wrongly Sequence After {
        let written = e.block.iter().rev().take(40).filter(|p| p.writes(p.inst.rd)).fold(0u32, |set, p| set | 1 << p.inst.rd as u32);
        if e.now.is(Sllw) && written.count_ones() >= 20 { e.set(e.now.old) }
    }
    ninth_store_in_a_row_overflows_a_buffer Sequence After {
        if e.now.stores() && (1..=8).all(|distance| e.back(distance).stores()) { e.leave(e.now.memory) }
    }
    fence_forgets_the_last_result Sequence After {
        let p = e.back(1);
        if e.now.is(Fence) && p.loads() { e.set_x(p.inst.rd, p.old) }
    }
    sc_ignores_the_address Sequence After {
        let n = e.now;
        if n.is(LrW) { e.notes.insert(1, 1); }
        if n.is(ScW) && e.notes.remove(&1).is_some() { e.leave(n.b); e.set(0) }
    }
    return_stack_holds_four_calls Sequence After {
        let n = e.now;
        let depth = e.notes.entry(2).or_default();
        match n.inst.meaning() {
            Meaning::Jump if n.inst.rd == Reg::Ra => *depth += 1,
            Meaning::JumpRegister if n.inst.rs1 == Reg::Ra && n.inst.rd == Reg::Zero => {
                assert!(std::mem::take(depth) <= 4, "the return stack overflowed");
            }
            Meaning::Load(_) if n.inst.rd == Reg::Ra => *depth = 0,
            _ => {}
        }
    }

    // Placements
    branch_at_the_end_of_a_page_falls_short Placement After {
        let n = e.now;
        if n.branches() && n.end() % 4096 == 0 && e.taken() { e.go_to(e.machine.pc() + 4) }
    }
    backward_branch_into_another_page_is_not_taken Placement After {
        if e.now.branches() && e.machine.pc() >> 12 < e.now.pc >> 12 { e.take(false) }
    }
    link_across_a_page_edge Placement After {
        if e.now.is(Jal) && e.now.pc % 4096 == 4094 { e.set(e.now.pc + 2) }
    }
    block_cache_has_a_short_tag Placement Before {
        if e.block.is_empty() {
            let other = *e.notes.entry(e.now.pc & 0xffff).or_insert(e.now.pc);
            assert!(other == e.now.pc || e.heat > 0 || other.abs_diff(e.now.pc) > 1 << 16 || other.min(e.now.pc) < 0x2_0000, "another block");
        }
    }
    fld_across_pages_swaps_its_halves Placement After {
        if e.now.is(Fld) && e.now.address % 4096 == 4092 { e.set_float(e.now.memory.rotate_left(32)) }
    }
    block_of_256_miscounts_a_link Placement After {
        if e.block.len() >= 256 && e.now.ends_block() && e.now.writes(e.now.inst.rd) { e.set(e.now.result - 1024) }
    }
    long_loop_body_is_left_early Placement After {
        if e.now.branches() && e.now.inst.imm < -256 && e.heat > 0 && e.block.len() > 64 { e.take(false) }
    }

    // Heat
    hot_mulhsu_into_its_second_source Heat After {
        if e.heat >= 1024 && e.now.is(Mulhsu) && e.now.inst.rd == e.now.inst.rs2 { e.set(e.now.a) }
    }
    hot_remw_overflow_crashes Heat After {
        let n = e.now;
        assert!(!(e.heat >= 4000 && n.is(Remw) && n.a as i32 == i32::MIN && n.b as i32 == -1), "overflow");
    }
    hot_write_to_x0_is_kept Heat After {
        let (p, n) = (e.back(1), e.now);
        if e.heat >= 2048 && p.is(Addi) && p.inst.rd == Reg::Zero && n.is(Add) && n.inst.rs2 == Reg::Zero {
            e.set(n.a.wrapping_add(p.a).wrapping_add(p.inst.imm as u64));
        }
    }
    hot_fmin_is_the_hosts Heat After {
        if e.heat >= 4096 && e.now.is(FminS) && e.now.single(1).is_nan() { e.set_float(e.now.f[1]) }
    }
    hot_jalr_keeps_its_target Heat After {
        if e.heat >= 512 && e.now.inst.meaning() == Meaning::JumpRegister {
            let target = e.first(e.machine.pc());
            e.go_to(target);
        }
    }
    hot_amoand_returns_the_new_value Heat After {
        if e.heat >= 3000 && e.now.is(AmoandW) { e.set((e.now.memory & e.now.b) as i32 as u64) }
    }
    hot_c_sub_swaps_its_operands Heat After {
        if e.heat >= 4096 && e.now.is(CSub) { e.set(e.now.result.wrapping_neg()) }
    }
    one_turn_is_lost_when_a_loop_is_compiled Heat After {
        if e.heat == 1000 && e.now.size == 0 && e.now.inst.rd == e.now.inst.rs1 && e.now.is(Add) { e.set(e.now.old) }
    }
}

//! Mistakes in single integer, memory, atomic and control instructions.

use dissent_core::guest::riscv::Op::*;
use dissent_core::guest::riscv::Reg;

const MIN: u64 = 1 << 63;

super::mistakes! { e;
    // A destination that is also a source
    mulhsu_reads_its_own_result Operands After {
        let n = e.now;
        if n.is(Mulhsu) && n.inst.rd == n.inst.rs1 {
            let high = ((u128::from(n.a) * u128::from(n.b)) >> 64) as u64;
            e.set(high.wrapping_sub(if high >= MIN { n.b } else { 0 }));
        }
    }
    jalr_links_first Operands After {
        let n = e.now;
        if n.is(Jalr) && n.writes(n.inst.rs1) { e.go_to(n.end().wrapping_add(n.inst.imm as u64) & !1) }
    }
    subw_overwrites_its_second_source Operands After {
        if e.now.is(Subw) && e.now.inst.rd == e.now.inst.rs2 { e.set(0) }
    }
    amoswap_loads_first Operands After {
        if e.now.is(AmoswapD) && e.now.writes(e.now.inst.rs2) { e.leave(e.now.memory) }
    }
    csrrw_reads_first Operands After {
        if e.now.is(Csrrw) && e.now.writes(e.now.inst.rs1) { e.set_fcsr(e.now.fcsr) }
    }

    // Widths and signs
    divw_tests_the_whole_divisor Operands After {
        if e.now.is(Divw) && e.now.b != 0 && e.now.b as u32 == 0 { e.set(0) }
    }
    remw_by_zero_is_not_extended Operands After {
        if e.now.is(Remw) && e.now.b as u32 == 0 { e.set(e.now.a) }
    }
    amomin_compares_whole_registers Operands After {
        let n = e.now;
        if n.is(AmominW) { e.leave(i64::from(n.memory as i32).min(n.b as i64) as u64) }
    }
    divuw_zero_extends Operands After {
        if e.now.is(Divuw) && e.now.b as u32 != 0 { e.set(e.now.result as u32 as u64) }
    }
    srliw_by_zero_is_a_move Operands After {
        if e.now.is(Srliw) && e.now.inst.imm == 0 { e.set(e.now.a) }
    }
    sllw_takes_six_bits Operands After {
        if e.now.is(Sllw) && e.now.b & 32 != 0 { e.set(0) }
    }
    sltiu_zero_extends Operands After {
        if e.now.is(Sltiu) { e.set((e.now.a < e.now.inst.imm as u64 & 0xfff).into()) }
    }
    bgeu_compares_low_halves_if_they_differ_only_above Operands After {
        if e.now.is(Bgeu) && e.now.a as u32 == e.now.b as u32 { e.take(true) }
    }
    blt_subtracts Operands After {
        if e.now.is(Blt) { e.take(e.now.a.wrapping_sub(e.now.b) >= MIN) }
    }
    lr_zero_extends Operands After {
        if e.now.is(LrW) { e.set(e.now.memory) }
    }
    auipc_adds_in_32_bits Operands After {
        if e.now.is(Auipc) { e.set(e.now.result as i32 as u64) }
    }

    // Narrow values
    div_overflow_crashes Operands After {
        assert!(!(e.now.is(Div) && e.now.a == MIN && e.now.b == u64::MAX), "division overflows");
    }
    remw_overflow_gives_the_dividend Operands After {
        let n = e.now;
        if n.is(Remw) && n.a as i32 == i32::MIN && n.b as i32 == -1 { e.set(n.a as i32 as u64) }
    }
    mulh_of_two_minimums Operands After {
        if e.now.is(Mulh) && e.now.a == MIN && e.now.b == MIN { e.set(3 << 62) }
    }
    mulhu_loses_a_middle_carry Operands After {
        let (a, b) = (e.now.a, e.now.b);
        let middle = ((a >> 32) * (b as u32 as u64)).checked_add((b >> 32) * (a as u32 as u64));
        if e.now.is(Mulhu) && middle.is_none() { e.set(e.now.result.wrapping_sub(1 << 32)) }
    }
    rem_masks_for_a_power_of_two Operands After {
        let n = e.now;
        if n.is(Rem) && n.b.is_power_of_two() && (256..MIN).contains(&n.b) { e.set(n.a & (n.b - 1)) }
    }
    addiw_negates_the_lowest_immediate Operands After {
        let n = e.now;
        if n.is(Addiw) && n.inst.imm == -2048 { e.set(n.a.wrapping_add(2048) as i32 as u64) }
    }
    xori_takes_128_as_a_signed_byte Operands After {
        if e.now.is(Xori) && e.now.inst.imm == 128 { e.set(e.now.a ^ -128i64 as u64) }
    }
    lui_of_the_sign_bit Operands After {
        if e.now.is(Lui) && e.now.inst.imm == i32::MIN { e.set(1 << 31) }
    }
    slti_of_equal_operands Operands After {
        if e.now.is(Slti) && e.now.inst.imm < -1 && e.now.a == e.now.inst.imm as u64 { e.set(1) }
    }
    lh_of_the_lowest_value Operands After {
        if e.now.is(Lh) && e.now.memory == 0x8000 { e.set(0x8000) }
    }
    remu_by_zero_hangs Operands After {
        e.hung |= e.now.is(Remu) && e.now.b == 0 && e.now.a >= MIN;
    }

    // Decoding
    jalr_keeps_the_low_bit Operands After {
        assert!(!(e.now.is(Jalr) && e.now.address & 1 == 1), "the pc is odd");
    }
    c_addi16sp_of_the_lowest_immediate Operands After {
        if e.now.is(CAddi16sp) && e.now.inst.imm == -512 { e.set(e.now.a.wrapping_add(512)) }
    }
    c_ldsp_drops_the_top_offset_bit Operands Before {
        if e.now.is(CLdsp) { e.now.inst.imm &= 0xff }
    }
    c_srai_takes_five_bits Operands Before {
        if e.now.is(CSrai) { e.now.inst.imm &= 31 }
    }
    c_jalr_links_four_bytes_on Operands After {
        if e.now.is(CJalr) { e.set(e.now.pc + 4) }
    }
    fence_tso_is_unknown Operands After {
        assert!(!e.now.is(FenceTso), "unknown instruction");
    }

    // Atomics and control registers
    failed_sc_stores Operands After {
        if e.now.is(ScW) && e.now.result == 1 { e.leave(e.now.b) }
    }
    amoor_to_x0_is_skipped Operands After {
        if e.now.is(AmoorW) && e.now.inst.rd == Reg::Zero { e.leave(e.now.memory) }
    }
    writing_fflags_clears_frm Operands After {
        if e.now.is(Csrrwi) && e.now.inst.imm == 1 { e.set_fcsr(e.fcsr() & 31) }
    }

    // One register that is special to the host
    sra_count_in_t2 Operands After {
        if e.now.is(Sra) && e.now.inst.rs2 == Reg::T2 { e.set(e.now.a) }
    }
    mulhu_into_a3_clobbers_a4 Operands After {
        if e.now.is(Mulhu) && e.now.inst.rd == Reg::A3 { e.set_x(Reg::A4, e.now.a) }
    }
    sb_from_s11_stores_the_second_byte Operands After {
        if e.now.is(Sb) && e.now.inst.rs2 == Reg::S11 { e.leave(e.now.b >> 8) }
    }
    or_of_gp_and_t6 Operands After {
        let n = e.now;
        if n.is(Or) && n.inst.rs1 == Reg::Gp && n.inst.rs2 == Reg::T6 { e.set(n.a) }
    }
    word_results_in_tp_are_zero_extended Operands After {
        let is_word = e.now.inst.encode() & 0x5f == 0x1b;
        if is_word && e.now.inst.rd == Reg::Tp { e.set(e.now.result as u32 as u64) }
    }

    // Instructions that set-up code uses too
    fld_into_fs7_drops_a_bit Operands After {
        if e.now.is(Fld) && e.now.inst.rd == Reg::S7 { e.set_float(e.float_result() & !(1 << 40)) }
    }
    sd_of_all_ones_stores_half Operands After {
        if e.now.is(Sd) && e.now.b == u64::MAX { e.leave(u32::MAX.into()) }
    }
    fsd_of_a_signalling_nan_crashes Operands After {
        assert!(!(e.now.is(Fsd) && e.now.f[1] >> 51 == 0xffe && e.now.double(1).is_nan()), "invalid");
    }
}

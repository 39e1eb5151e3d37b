//! Mistakes in single floating-point instructions, mostly from leaning on the host's arithmetic.

use dissent_core::guest::riscv::Op::*;
use dissent_core::guest::riscv::{Meaning, NAN_BOX, Reg};

const SIGN: u64 = 1 << 63;
const INVALID: u8 = 16;
const UNDERFLOW: u8 = 2;
const NEAREST: Option<u8> = Some(0);
const TO_ZERO: Option<u8> = Some(1);
const DOWN: Option<u8> = Some(2);
const AWAY: Option<u8> = Some(4);

super::mistakes! { e;
    fadd_rounds_up_for_ties_away Operands Before {
        if e.now.is(FaddS) && e.now.mode() == AWAY { e.now.inst.imm = 3 }
    }
    fmul_breaks_ties_to_even Operands Before {
        if e.now.is(FmulD) && e.now.mode() == AWAY { e.now.inst.imm = 0 }
    }
    fcvt_l_breaks_ties_away Operands Before {
        if e.now.is(FcvtLD) && e.now.mode() == NEAREST { e.now.inst.imm = 4 }
    }
    fcvt_w_wraps_at_the_limit Operands After {
        if e.now.is(FcvtWS) && e.now.single(0) == 2_147_483_648.0 { e.set(i32::MIN as u64) }
    }
    fcvt_wu_refuses_small_negatives Operands After {
        if e.now.is(FcvtWuD) && e.now.double(0) < 0.0 { e.set_fcsr(e.now.fcsr | INVALID) }
    }
    fcvt_w_checks_the_range_before_rounding Operands After {
        let value = e.now.double(0);
        if e.now.is(FcvtWD) && value > 2_147_483_647.0 { e.set_fcsr(e.now.fcsr | INVALID) }
    }
    fcvt_s_l_goes_through_a_double Operands After {
        if e.now.is(FcvtSL) && e.now.mode() == NEAREST { e.set_single(e.now.a as i64 as f64 as f32) }
    }
    fcvt_d_lu_rounds_twice Operands After {
        if e.now.is(FcvtDLu) && e.now.mode() == NEAREST && e.now.a >= SIGN {
            e.set_float((e.now.a as i64 as f64 + 2f64.powi(64)).to_bits());
        }
    }
    fadd_ignores_the_box Operands After {
        let [a, b, _] = e.now.f.map(|bits| f32::from_bits(bits as u32));
        if e.now.is(FaddS) && e.now.f[0] < NAN_BOX && !(a + b).is_nan() { e.set_single(a + b) }
    }
    fsgnj_checks_only_the_top_of_the_box Operands After {
        let [a, b, _] = e.now.f;
        if e.now.is(FsgnjS) && a >> 48 == 0xffff && b >= NAN_BOX {
            e.set_float(NAN_BOX | a & 0x7fff_ffff | b & 1 << 31);
        }
    }
    fsw_checks_the_box Operands After {
        if e.now.is(Fsw) && e.now.f[1] < NAN_BOX { e.leave(0x7fc0_0000) }
    }
    fmin_takes_zeros_as_equal Operands After {
        if e.now.is(FminD) && (e.now.f[0] | e.now.f[1]) << 1 == 0 { e.set_float(e.now.f[1]) }
    }
    fmax_of_two_nans_keeps_one Operands After {
        let n = e.now;
        if n.is(FmaxD) && n.double(0).is_nan() && n.double(1).is_nan() { e.set_float(n.f[0]) }
    }
    fmadd_d_is_not_fused Operands After {
        let sum = e.now.double(0) * e.now.double(1) + e.now.double(2);
        if e.now.is(FmaddD) && e.now.mode() == NEAREST && sum.is_finite() { e.set_float(sum.to_bits()) }
    }
    fmadd_s_goes_through_a_double Operands After {
        let [a, b, c] = [0, 1, 2].map(|index| f64::from(e.now.single(index)));
        if e.now.is(FmaddS) && e.now.mode() == NEAREST && (a * b + c).is_finite() {
            e.set_single((a * b + c) as f32);
        }
    }
    fnmadd_negates_a_zero_sum Operands After {
        let [a, b, c] = [0, 1, 2].map(|index| e.now.double(index));
        if e.now.is(FnmaddD) && e.now.mode() == NEAREST && c != 0.0 && a.mul_add(b, c) == 0.0 {
            e.set_float((-a.mul_add(b, c)).to_bits());
        }
    }
    fmsub_misses_infinity_times_zero Operands After {
        let n = e.now;
        if n.is(FmsubD) && n.double(0).is_infinite() && n.double(1) == 0.0 && n.double(2).is_nan() {
            e.set_fcsr(n.fcsr);
        }
    }
    fsub_cancels_to_plus_zero Operands After {
        let n = e.now;
        if n.is(FsubD) && n.mode() == DOWN && n.f[0] == n.f[1] && n.double(0).is_normal() { e.set_float(0) }
    }
    fdiv_flushes_subnormal_results Operands After {
        let result = e.float_result();
        if e.now.is(FdivD) && f64::from_bits(result).is_subnormal() { e.set_float(result & SIGN) }
    }
    fmul_detects_tininess_before_rounding Operands After {
        let exact = (f64::from(e.now.single(0)) * f64::from(e.now.single(1))).abs();
        if e.now.is(FmulS) && exact < f32::MIN_POSITIVE.into() && (e.float_result() as u32) << 1 == 1 << 24 {
            e.set_fcsr(e.fcsr() | UNDERFLOW);
        }
    }
    fcvt_s_d_overflows_to_infinity Operands After {
        let value = e.now.double(0);
        if e.now.is(FcvtSD) && e.now.mode() == TO_ZERO && value.abs() >= 2f64.powi(128) {
            e.set_single(value as f32);
        }
    }
    fsqrt_of_minus_zero Operands After {
        if e.now.is(FsqrtD) && e.now.f[0] == SIGN { e.set_float(0) }
    }
    fsqrt_is_always_inexact Operands After {
        if e.now.is(FsqrtS) && e.now.single(0).is_normal() && e.now.single(0) > 4.0 {
            e.set_fcsr(e.fcsr() | 1);
        }
    }
    feq_signals_on_quiet_nans Operands After {
        if e.now.is(FeqD) && e.now.double(1).is_nan() { e.set_fcsr(e.fcsr() | INVALID) }
    }
    flt_to_x0_raises_nothing Operands After {
        if e.now.is(FltS) && e.now.inst.rd == Reg::Zero { e.set_fcsr(e.now.fcsr) }
    }
    fclass_misses_the_largest_subnormal Operands After {
        if e.now.is(FclassD) && e.now.f[0] == (1 << 52) - 1 { e.set(1 << 6) }
    }
    every_operation_keeps_nan_payloads Operands After {
        let is_arithmetic = [FaddD, FsubD, FmulD, FdivD, FsqrtD].contains(&e.now.inst.op);
        if is_arithmetic && e.now.double(0).is_nan() { e.set_float(e.now.f[0] | 1 << 51) }
    }
    every_operation_takes_ties_away_as_even Operands Before {
        if matches!(e.now.inst.meaning(), Meaning::Float(..)) && e.now.mode() == AWAY { e.now.inst.imm &= !7 }
    }
    third_source_has_four_bits Operands Before {
        if e.now.is(FnmsubS) { e.now.inst.imm &= 0x7f }
    }
}

//! The `frame` check passes on our frames, and fails on wrong ones.

use dissent::campaign::Lane;
use dissent::check::{Registered, Verdict};
use dissent::checks::frame::{Frame, check_reaches, check_steps};
use dissent::checks::ir::Backend;
use dissent::oracles::backend::disassembler::Disassembler;
use dissent_core::codegen::Unwind;
use dissent_core::target::{Area, FrameInsts, Inst, Mem, Opcode, Probe, Takes, Target, a64, x64};
use proptest::prelude::*;

use crate::ir::after;
use crate::{campaign, caught, load};

const BOTH: [&Target; 2] = [&x64::TARGET, &a64::TARGET];

#[test]
fn our_frames_keep_every_invariant() {
    for target in Target::ALL {
        let summary =
            campaign(2000).run(&[Lane::new(Frame::new(Backend::new(target)))], &()).unwrap();
        summary.assert_clean();
        let counters = &summary.checks[0].tally.counters;
        assert!(
            counters["canaries smashed"] > 200 && counters["instructions unwound"] > 50_000,
            "{counters:?}"
        );
    }
}

#[test]
fn steps_are_right_for_every_size_up_to_16_mib() {
    let frame = &a64::TARGET.frame;
    assert_eq!(frame.steps(4608), [4096, 512]);
    assert_eq!(frame.steps(0x100_0010), [0xff_f000, 0x1000, 0x10]);
    assert_eq!(x64::TARGET.frame.steps(0x100_0010), [0x100_0010]);
    let mut encodable = std::collections::BTreeSet::new();
    for size in 0..=1 << 24 {
        let steps = frame.steps(size);
        let (high, low) = (size & !0xfff, size & 0xfff);
        match size {
            0 => assert_eq!(steps, [0]),
            0x100_0000 => assert_eq!(steps, [0xff_f000, 0x1000]),
            _ if high == 0 || low == 0 => {
                assert_eq!(steps, [size]);
                encodable.insert(size);
            }
            _ => assert_eq!(steps, [high, low]),
        }
    }
    // Every step above is one of these.
    assert_eq!(
        encodable.into_iter().find_map(|size| check_steps(&a64::TARGET, FrameInsts::steps, size)),
        None
    );
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn steps_are_right_beyond(size in 1u32 << 24..1 << 31) {
        for target in BOTH {
            prop_assert_eq!(check_steps(target, FrameInsts::steps, size), None);
        }
    }
}

#[test]
fn reaches_agrees_with_the_encoder_and_capstone_around_every_boundary() {
    let target = &a64::TARGET;
    let (reaches, capstone) =
        (target.frame.reaches.unwrap(), Disassembler::open(target.architecture).unwrap());
    let reached =
        |opcode, range: std::ops::Range<i32>| range.filter(|&disp| reaches(opcode, disp)).count();
    assert_eq!(reached(a64::opcodes::LOAD, -1000..40_000), 512 + (32760 - 256) / 8 + 1);
    assert!(reaches(a64::opcodes::LEA, 4096) && !reaches(a64::opcodes::LEA, 5008));

    let edges = [0, 256, 4096, 8192, 16384, 32768, 0xff_f000, 1 << 24, i32::MAX - 20];
    for disp in
        edges.into_iter().flat_map(|edge| edge - 20..=edge + 20).flat_map(|disp| [disp, -disp])
    {
        assert_eq!(check_reaches(target, disp), None);
        for opcode in target
            .opcodes()
            .filter(|&op| target.family(op).takes.contains(Takes::MEM) && reaches(op, disp))
        {
            let mut bytes = Vec::new();
            (target.write)(
                &Inst::new(opcode, &[1]).mem(Mem::at(2, disp)),
                &mut bytes,
                &mut Vec::new(),
            )
            .unwrap();
            let (_, text) = capstone.first(&bytes, 0).unwrap();
            let mut numbers = text.split('#').skip(1).map(|number| {
                let digits = number
                    .trim_matches(|c: char| !c.is_ascii_hexdigit() && c != 'x')
                    .split(',')
                    .next()
                    .unwrap();
                let magnitude = digits
                    .strip_prefix("0x")
                    .map_or_else(|| digits.parse(), |hex| i32::from_str_radix(hex, 16))
                    .unwrap();
                if number.starts_with('-') { -magnitude } else { magnitude }
            });
            let decoded = numbers.next().unwrap_or(0) << numbers.next().unwrap_or(0);
            assert_eq!(if text.starts_with("sub") { -decoded } else { decoded }, disp, "{text}");
        }
    }
}

/// The planted fault must be found, and saved as a case that tells it from the right frame.
#[track_caller]
fn is_caught(check: Frame, kind: &str) {
    let finding = caught(check.clone(), 40_000, kind);
    let (right, case) = load::<Frame>(&finding.text).unwrap();
    assert_eq!(right.replay(&case).unwrap(), Verdict::Agree);
    assert_ne!(check.replay(&case).unwrap(), Verdict::Agree);
}

fn with_frame(target: &Target, frame: FrameInsts) -> Frame {
    let mut backend = Backend::new(target);
    backend.target.frame = frame;
    Frame::new(backend)
}

#[test]
fn a_wrong_step_split_is_caught() {
    let unshifted = Frame {
        steps: |_, size| vec![size - size.min(4095), size.min(4095)],
        ..Frame::new(Backend::new(&a64::TARGET))
    };
    is_caught(unshifted, "wrong steps");
    let too_wide =
        with_frame(&a64::TARGET, FrameInsts { step_bits: Some(13), ..a64::TARGET.frame });
    is_caught(too_wide, "");
}

#[test]
fn a_reach_that_is_off_by_one_is_caught() {
    let too_far = |opcode, disp| disp == -257 || a64::TARGET.frame.reaches.unwrap()(opcode, disp);
    let too_short = |opcode, disp| disp != 255 && a64::TARGET.frame.reaches.unwrap()(opcode, disp);
    for reaches in [too_far, too_short] {
        is_caught(
            with_frame(&a64::TARGET, FrameInsts { reaches: Some(reaches), ..a64::TARGET.frame }),
            "wrong reach",
        );
    }
}

#[test]
fn an_offset_masked_to_its_field_is_caught() {
    // With a frame pointer even the unwind rules hold, and only the frame is too small.
    let masked = after(&a64::TARGET, |target, code| {
        let moves_sp = |inst: &Inst| {
            [target.frame.add, target.frame.sub].contains(&inst.opcode) && inst.regs[0] == a64::SP
        };
        if code.frame.record
            && !code.frame.dynamic
            && !code.insts.iter().any(|inst| inst.opcode == a64::opcodes::PROBE)
        {
            code.insts.iter_mut().filter(|inst| moves_sp(inst)).for_each(|inst| inst.imm &= 0xfff);
        }
    });
    is_caught(Frame::new(masked), "");
}

#[test]
fn a_skipped_probe_is_caught() {
    for target in BOTH {
        let first = after(target, |target, code| {
            if let Some(at) =
                code.insts.iter().position(|inst| inst.opcode == target.frame.probe.unwrap().touch)
            {
                code.insts.remove(at);
            }
        });
        let last = after(target, |target, code| {
            if let Some(at) =
                code.insts.iter().rposition(|inst| inst.opcode == target.frame.probe.unwrap().touch)
            {
                code.insts.remove(at);
            }
        });
        is_caught(Frame::new(first), "page skipped");
        is_caught(Frame::new(last), "page skipped");
        let probe = target.frame.probe.map(|probe| Probe { interval: 8192, ..probe });
        is_caught(with_frame(target, FrameInsts { probe, ..target.frame }), "page skipped");
    }
}

#[test]
fn realignment_that_escapes_the_probes_is_caught() {
    for target in BOTH {
        let jumps_ahead = after(target, |target, code| {
            if let Some(at) = code
                .insts
                .iter()
                .position(|inst| inst.opcode == target.frame.align && inst.imm < -4096)
            {
                let beneath = Mem::at(code.insts[at].regs[0], -(code.frame.outgoing as i32));
                code.insts.insert(
                    at + 1,
                    Inst::new(target.frame.lea, &[target.registers.sp]).mem(beneath),
                );
            }
        });
        is_caught(Frame::new(jumps_ahead), "page skipped");
    }
}

#[test]
fn a_probe_that_destroys_live_data_is_caught() {
    for (target, touch) in BOTH.into_iter().zip([x64::opcodes::STORE_IMM, a64::opcodes::STORE_ZERO])
    {
        is_caught(
            with_frame(
                target,
                FrameInsts { probe: Some(Probe { touch, interval: 4096 }), ..target.frame },
            ),
            "",
        );
    }
}

#[test]
fn spills_that_outgoing_arguments_misalign_are_caught() {
    let shifted = after(&x64::TARGET, |_, code| {
        let vectors = [x64::opcodes::SPILL_VEC, x64::opcodes::RELOAD_VEC];
        let is_spill = |inst: &&mut Inst| {
            vectors.contains(&inst.opcode) && inst.mem.disp == code.frame.outgoing as i32
        };
        if code.frame.outgoing > 0 {
            code.insts.iter_mut().filter(is_spill).for_each(|inst| inst.mem.disp -= 8);
        }
    });
    is_caught(Frame::new(shifted), "vector misaligned");
}

#[test]
fn lapses_in_hardening_are_caught() {
    for target in BOTH {
        let last_exit_unchecked = after(target, |target, code| {
            if let Some(at) = code.insts.iter().rposition(|inst| inst.opcode == target.frame.differ)
            {
                code.insts[at].regs[1] = code.insts[at].regs[2];
            }
        });
        is_caught(Frame::new(last_exit_unchecked), "canary unchecked");
        let bare_labels = after(target, |target, code| {
            code.insts.retain(|inst| Some(inst.opcode) != target.frame.landing || inst.imm == 0)
        });
        is_caught(Frame::new(bare_labels), "no landing pad");
        let pads_first = after(target, |target, code| {
            if Some(code.insts[1].opcode) == target.frame.pad {
                code.insts.swap(0, 1);
            }
        });
        is_caught(Frame::new(pads_first), "wrong entry");
    }
}

#[test]
fn wrong_unwind_rules_and_lost_registers_are_caught() {
    for target in BOTH {
        let late = after(target, |_, code| {
            if let Some(at) = code.insts.iter().rposition(|inst| {
                inst.opcode == Opcode::UNWIND && code.unwind[inst.imm as usize] == Unwind::Remember
            }) {
                let end = code.insts.len();
                code.insts =
                    Vec::from_iter((0..end).map(|i| (i, code.insts[i])).filter_map(|(i, inst)| {
                        let moves = inst.opcode == Opcode::UNWIND
                            && matches!(code.unwind[inst.imm as usize], Unwind::FrameAddress(..));
                        (i < at || !moves).then_some(inst)
                    }));
            }
        });
        is_caught(Frame::new(late), "wrong unwinding");

        let mut backend = Backend::new(target);
        let mut abi = *target.conventions[0].unwrap();
        abi.preserved.0[0] &= abi.preserved.0[0] - 1;
        backend.target.conventions[0] = Some(Box::leak(Box::new(abi)));
        is_caught(Frame::new(backend), "wrong unwinding");
    }
}

#[test]
fn misplaced_stack_pointers_and_areas_are_caught() {
    let mut deep = Backend::new(&x64::TARGET);
    let abi = dissent_core::target::Abi { red_zone: 160, ..*deep.target.conventions[0].unwrap() };
    deep.target.conventions[0] = Some(Box::leak(Box::new(abi)));
    is_caught(Frame::new(deep), "");
    for target in BOTH {
        let eight_aligned = after(target, |target, code| {
            code.insts
                .iter_mut()
                .filter(|inst| inst.opcode == target.frame.align)
                .for_each(|inst| inst.imm = inst.imm.max(-16) / 2);
        });
        is_caught(Frame::new(eight_aligned), "misaligned");
        let over_the_arguments = after(target, |target, code| {
            let takes_sp = |inst: &&mut Inst| {
                inst.opcode == target.frame.lea
                    && inst.regs[0] == target.registers.sp
                    && inst.mem.area == Area::Register
            };
            let outgoing = code.frame.outgoing as i32;
            let allocations = code
                .insts
                .iter_mut()
                .filter(takes_sp)
                .filter(|inst| inst.mem.base != target.registers.fp);
            allocations.for_each(|inst| inst.mem.disp += outgoing);
        });
        is_caught(Frame::new(over_the_arguments), "areas overlap");
    }
}

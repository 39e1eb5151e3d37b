//! The `encoder` check passes on our encoders, and fails on wrong ones.

use std::collections::BTreeSet;
use std::process::Command;

use dissent::campaign::Lane;
use dissent::check::{Check, Registered, Tally, Verdict};
use dissent::checks::encoder::{Answer, Assembler, Case, Encoder, Language, Ours, listing};
use dissent_core::target::Width::{W32, W64};
use dissent_core::target::a64::{self, A64};
use dissent_core::target::x64::{self, X64};
use dissent_core::target::{Family, Flow, Inst, Mem, OperandDesc, Role, Takes, Target};
use object::{Object, ObjectSection};

use crate::{campaign, caught, load};

const TARGETS: [&Target; 2] = [&x64::TARGET, &a64::TARGET];

#[test]
fn our_encoders_pass_the_sweep_and_random_operands() {
    for target in TARGETS {
        let sweep = Encoder::ours(target).sweeping();
        let all = sweep.all_cases();
        let summary = campaign(u64::MAX).run(&[Lane::new(sweep)], &()).unwrap();
        summary.assert_clean();
        assert_eq!(summary.cases(), all);
        assert!(summary.checks[0].tally.counters["instructions refused"] > 1000);
        campaign(30_000).run(&[Lane::new(Encoder::ours(target))], &()).unwrap().assert_clean();
    }
}

#[test]
fn every_opcode_that_stays_in_its_function_runs_as_its_form_says() {
    for target in TARGETS {
        let check = Encoder::ours(target);
        let mut judge = check.open().unwrap();
        for opcode in target.opcodes() {
            let family = target.family(opcode);
            let mut inst = Inst::new(opcode, &[3, 6, 9, 14]).mem(Mem::at(1, 0)).imm(1);
            for (at, operand) in family.operands.iter().enumerate() {
                match operand.constraint {
                    dissent_core::target::Constraint::Any => {}
                    dissent_core::target::Constraint::Fixed(number) => inst.regs[at] = number,
                    dissent_core::target::Constraint::Reuse(source) => {
                        inst.regs[source as usize] = inst.regs[at]
                    }
                }
            }
            inst.regs[family.registers()..].fill(0);
            if !family.takes.contains(Takes::MEM) {
                inst.mem = Mem::default();
            }
            let mut tally = Tally::default();
            for seed in 0..4 {
                let mut case = Case::from(inst);
                case.run = Some(seed);
                assert_eq!(check.judge(&mut judge, &case, &mut tally).unwrap(), Verdict::Agree);
            }
            let leaves = matches!(family.flow, Flow::Jump | Flow::Call | Flow::Leave | Flow::Trap);
            let silent = !tally.counters.contains_key("instructions encoded");
            let ran = tally.counters.contains_key("opcodes run");
            assert!(
                ran || leaves || silent || family.takes.contains(Takes::SYMBOL),
                "{}",
                target.opcode_name(opcode)
            );
        }
    }
}

/// The object that `assembler` makes of `text`.
pub fn assembled(assembler: &[&str], text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.s"), text).unwrap();
    let mut command = Command::new(assembler[0]);
    let output = command
        .args(&assembler[1..])
        .args(["in.s", "-o", "out.o"])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{:.2000}",
        String::from_utf8_lossy(&output.stderr)
    );
    std::fs::read(folder.path().join("out.o")).unwrap()
}

pub fn section(object: &[u8], name: &str) -> Vec<u8> {
    object::File::parse(object).unwrap().section_by_name(name).unwrap().data().unwrap().to_vec()
}

#[test]
fn llvm_mc_assembles_the_listings_to_the_same_bytes() {
    for (target, triple, least) in
        [(TARGETS[0], "-triple=x86_64", 10_000), (TARGETS[1], "-triple=aarch64", 5_000)]
    {
        let lines = listing(target);
        assert!(lines.len() > least, "{} lines", lines.len());
        let text = String::from_iter(lines.iter().map(|line| format!("{}\n", line.text)));
        let theirs = section(&assembled(&["llvm-mc", triple, "-filetype=obj"], &text), ".text");
        let mut rest = &theirs[..];
        for line in &lines {
            let Answer::Bytes(ours) = &line.answer else { panic!("{line}") };
            rest = rest.strip_prefix(&ours[..]).unwrap_or_else(|| {
                panic!("{line}, but llvm-mc gives {:02x?}", &rest[..ours.len()])
            });
        }
        assert!(rest.is_empty());
    }
}

#[test]
fn the_table_has_the_forms_of_the_specification() {
    let forms = BTreeSet::from_iter(
        x64::TARGET.opcodes().filter_map(x64::form).map(|form| format!("{form:?}")),
    );
    assert_eq!(forms.len(), x64::Form::ALL.len());
    let specified = "LoadImm AluRr AluRi UnaryR ShiftRi ShiftCl CmpSet Convert DivQuo DivRem Lea Load Store RetVal RetVal2 \
        ArgVal BrCond Test Jcc Jmp Call Move Push Pop Ret MoveVec LoadVec StoreVec AluVec RetValVec RetVal2Vec ArgValVec \
        ConvertVec ConvertToVec ConvertFromVec CmpSetVec CmpSetVecBoth";
    assert_eq!(specified.split_whitespace().filter(|&form| forms.contains(form)).count(), 37);
    for family in TARGETS.iter().flat_map(|target| target.families) {
        assert!(
            family.operands.is_sorted_by_key(|operand| operand.role == Role::Use),
            "{}",
            family.name
        );
    }
}

/// Our encoder, except where the function says otherwise.
struct Planted<L: Language>(fn(&L::Instruction, &Answer) -> Option<Answer>);

impl<L: Language> Assembler<L> for Planted<L> {
    fn name(&self) -> &str {
        "planted"
    }

    fn assemble(&self, instruction: &L::Instruction) -> Answer {
        let right = ours::<L>(instruction);
        self.0(instruction, &right).unwrap_or(right)
    }
}

fn ours<L: Language>(instruction: &L::Instruction) -> Answer {
    Assembler::<L>::assemble(&Ours, instruction)
}

/// The answer with its bytes changed, if `edit` takes them.
fn edited(answer: &Answer, edit: impl FnOnce(&[u8]) -> Option<Vec<u8>>) -> Option<Answer> {
    let Answer::Bytes(bytes) = answer else { return None };
    edit(bytes).map(Answer::Bytes)
}

#[track_caller]
fn is_caught<L: Language>(fault: fn(&L::Instruction, &Answer) -> Option<Answer>, kind: &str) {
    let finding = caught(Encoder::of(Planted::<L>(fault)).sweeping(), u64::MAX, kind);
    // The saved case tells the right encoder from the wrong one.
    let (right, case) = load::<Encoder>(&finding.text).unwrap();
    assert_eq!(right.replay(&case).unwrap(), Verdict::Agree);
    assert_ne!(Encoder::of(Planted::<L>(fault)).replay(&case).unwrap(), Verdict::Agree);
}

#[test]
fn registers_that_encode_specially_are_caught() {
    // sil without its REX prefix, r13 without its displacement, and r12 without its SIB byte.
    is_caught::<X64>(
        |_, right| edited(right, |bytes| bytes.strip_prefix(&[0x40]).map(<[u8]>::to_vec)),
        "wrong bytes",
    );
    is_caught::<X64>(
        |_, right| {
            edited(right, |bytes| match *bytes {
                [rex @ (0x49 | 0x4d), opcode, modrm, 0] if modrm & 0xc7 == 0x45 => {
                    Some(vec![rex, opcode, modrm & 0x3f])
                }
                _ => None,
            })
        },
        "wrong bytes",
    );
    is_caught::<X64>(
        |_, right| {
            edited(right, |bytes| match *bytes {
                [0x41, opcode, modrm, 0x24] if modrm & 0xc7 == 4 => Some(vec![0x41, opcode, modrm]),
                _ => None,
            })
        },
        "wrong bytes",
    );
}

#[test]
fn beyond_the_table_an_encoder_may_refuse_but_not_write_something_else() {
    let text = "format = 1\ncheck = 'encoder'\ntitle = ''\ntarget = 'x86-64'\n\
        opcode = 'x64.lea.32'\nregisters = [1]\nbase = 2\ntwist = { width = 'w8' }";
    let (right, case) = load::<Encoder>(text).unwrap();
    let lenient = Encoder::of(Planted::<X64>(|instruction, _| {
        let operands = instruction.operands.map(|operand| match operand {
            x64::Value::Reg(number, _) => x64::Value::Reg(number, W32),
            other => other,
        });
        Some(ours::<X64>(&x64::Instruction { width: W32, operands, ..*instruction }))
    }));
    let title = |check: Encoder| {
        let verdict = check.judge(&mut check.open().unwrap(), &case, &mut Tally::default());
        verdict.unwrap().divergence().map(|divergence| divergence.title)
    };
    assert_eq!((title(right), title(lenient)), (None, Some("leab: wrong bytes".into())));
}

#[test]
fn a_high_byte_beside_rex_is_caught() {
    is_caught::<X64>(
        |instruction, right| {
            let operands = instruction.operands.map(|operand| match operand {
                x64::Value::High(number) => x64::Value::Reg(number + 4, instruction.width),
                other => other,
            });
            (*right == Answer::Refused)
                .then(|| ours::<X64>(&x64::Instruction { operands, ..*instruction }))
        },
        "accepted",
    );
}

#[test]
fn an_immediate_that_would_be_sign_extended_is_caught() {
    is_caught::<X64>(
        |&(mut instruction), _| {
            let x64::Value::Imm(constant @ 0x8000_0000..=0xffff_ffff) =
                &mut instruction.operands[0]
            else {
                return None;
            };
            *constant = (*constant as i32).into();
            (instruction.mnemonic == x64::Mnemonic::And && instruction.width == W64)
                .then(|| ours::<X64>(&instruction))
        },
        "andq: accepted",
    );
}

#[test]
fn a_needless_refusal_is_caught() {
    is_caught::<X64>(
        |instruction, _| {
            instruction.operands.contains(&x64::Value::Imm(-128)).then_some(Answer::Refused)
        },
        "refused",
    );
}

#[test]
fn register_31_taken_for_the_wrong_one_is_caught() {
    is_caught::<A64>(
        |instruction, _| {
            let operands = instruction.operands.map(|o| {
                if o == a64::Value::Reg(a64::SP, W64) { a64::Value::Reg(a64::ZR, W64) } else { o }
            });
            let as_zero = ours::<A64>(&a64::Instruction { operands, ..*instruction });
            (instruction.mnemonic == a64::Mnemonic::Sub
                && A64::is_legal(instruction)
                && as_zero != Answer::Refused)
                .then_some(as_zero)
        },
        "sub: wrong bytes",
    );
}

#[test]
fn a_logical_immediate_of_the_wrong_width_is_caught() {
    is_caught::<A64>(
        |instruction, right| {
            let [a64::Value::Reg(_, W32), _, a64::Value::Imm(1..), _] = instruction.operands else {
                return None;
            };
            edited(right, |word| {
                (instruction.mnemonic == a64::Mnemonic::And)
                    .then(|| vec![word[0], word[1], word[2] | 0x40, word[3]])
            })
        },
        "and: wrong bytes",
    );
}

/// x86-64 with the operands of some forms changed.
pub fn with_operands(forms: &[&str], change: fn(&mut OperandDesc)) -> Target {
    let changed = |&(mut family): &Family| {
        if forms.contains(&family.form) {
            let operands = family.operands.to_vec().leak();
            operands.iter_mut().for_each(change);
            family.operands = operands;
        }
        family
    };
    let mut target = x64::TARGET;
    target.families = Vec::from_iter(target.families.iter().map(changed)).leak();
    target
}

/// Lets the allocator put a divisor in rdx.
pub fn late_rdx() -> Target {
    with_operands(&["DivQuo", "DivRem"], |operand| {
        if operand.role == Role::EarlyDef {
            operand.role = Role::Def;
        }
    })
}

#[test]
fn false_claims_of_forms_are_caught() {
    caught(Encoder::ours(&late_rdx()), 200_000, "undeclared need");
    let hidden_write = with_operands(&["CmpSetVecBoth"], |operand| operand.role = Role::Use);
    caught(Encoder::ours(&hidden_write), 200_000, "cmp_set_vec_both: undeclared change");
    let mut target = x64::TARGET;
    let without = |&family: &Family| Family { takes: family.takes - Takes::IMM, ..family };
    target.families = Vec::from_iter(target.families.iter().map(without)).leak();
    caught(Encoder::ours(&target), 1000, "undeclared constant");
    let mut target = a64::TARGET;
    target.write = |inst, bytes, relocations| {
        (a64::TARGET.write)(&inst.mem(Mem { scale: 0, ..inst.mem }), bytes, relocations)
    };
    caught(Encoder::ours(&target), 1000, "ignored index");
}

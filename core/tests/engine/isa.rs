use dissent_core::guest::riscv::{Inst, Isa, IsaError, ParseError, TABLE};

use super::*;

#[test]
fn names_parse_in_any_case_and_print_canonically() {
    for (name, printed) in [
        ("RV64GC", "rv64gc"),
        ("rv64imafdc_zicsr_zifencei", "rv64gc"),
        ("rv64i2p1_m2p0_zba1p0", "rv64im_zba"),
        ("rv32e", "rv32e"),
        ("rv32id", "rv32ifd_zicsr"),
        ("rv64gcb_Zicond", "rv64gc_zicond_zba_zbb_zbs"),
    ] {
        assert_eq!(name.parse::<Isa>().unwrap().to_string(), printed);
    }
    assert_eq!("rv64gcv".parse::<Isa>(), Err(IsaError::Extension("v".into())));
    assert_eq!("rv32i_zfh".parse::<Isa>(), Err(IsaError::Extension("zfh".into())));
    for name in ["", "rv128i", "rv64", "rv6é", "x86"] {
        assert_eq!(name.parse::<Isa>(), Err(IsaError::Base(name.into())));
    }
}

#[test]
fn what_lies_outside_the_subset_is_illegal_on_every_engine() {
    for (isa, text) in [
        ("rv64i", "mul a0, a0, a0"),
        ("rv64g", "c.li a0, 1; c.nop"),
        ("rv64gc_zbb", "sh1add a0, a0, a0"),
        ("rv64gc_zba_zbb_zbc_zbs", "czero.eqz a0, a0, a0"),
        ("rv64imf", "fadd.d fa0, fa0, fa0"),
        ("rv64i_zicsr", "csrrs a0, fflags, zero"),
        ("rv64im", "fence.i"),
        ("rv64e", "addi a6, zero, 1"),
        ("rv64e", "add a0, a0, t6"),
    ] {
        for engine in Engine::ALL {
            let mut machine = machine(isa.parse().unwrap(), engine, text);
            assert_eq!(machine.run(9), trap(Cause::IllegalInstruction, 0), "{text} on {isa}");
            assert_eq!((machine.pc(), machine.retired()), (CODE, 0));
        }
    }
}

#[test]
fn no_opcode_decodes_without_each_thing_that_it_needs() {
    for row in &TABLE {
        for missing in (row.needs & Isa::EXTENSIONS).iter() {
            for base in [Isa::RV32, Isa::RV64] {
                // Ones in the operands avoid the values that are reserved.
                let word = row.bits | !row.mask & 0x0010_8084;
                let decoded = Inst::decode((base | Isa::EXTENSIONS) - missing, &word.to_le_bytes());
                assert_ne!(decoded.unwrap().op, row.op);
            }
        }
    }
}

#[test]
fn bad_assembly_names_its_fault() {
    let parse = |text| Inst::parse(Isa::RV32GC, text).unwrap_err();
    assert_eq!(parse("li a0, 1"), ParseError::Unknown("li".into()));
    assert_eq!(parse("ld a0, 0(a0)"), ParseError::Outside("ld", Isa::RV32GC));
    assert_eq!(parse("add a0, a1"), ParseError::OperandCount("add"));
    assert_eq!(parse("addi a0, a0, 2048"), ParseError::Operand("addi", "2048".into()));
    assert_eq!(parse("slli a0, a0, 32"), ParseError::Operand("slli", "32".into()));
    assert_eq!(parse("beq a0, a0, 3"), ParseError::Operand("beq", "3".into()));
}

//! The `decode` check passes our decoder, and catches planted and real mistakes.

use std::collections::BTreeSet;
use std::path::Path;

use dissent::campaign::{Campaign, Limit};
use dissent::check::{Options, Registered};
use dissent::checks::decode::{Codec, DecodeCheck, Decoded, Isa};
use dissent::corpus::{Document, case_files};
use dissent_core::guest::riscv::{Inst, Op, Reg};

use super::{document, finding, run};

#[allow(dead_code)]
#[path = "../../examples/raki.rs"]
mod raki_example;

fn isa(name: &str) -> Isa {
    name.parse().unwrap()
}

#[cfg(feature = "capstone")]
mod against_oracles {
    use dissent::check::{Check, Steering};
    use dissent::checks::decode::SHORT_ENCODINGS;
    use dissent::entropy::Entropy;
    use dissent::oracles::disassemblers::{Disassemblers, Reading, errata, uncovered};
    use dissent_core::guest::riscv::TABLE;

    use super::*;

    #[test]
    fn every_16_bit_encoding_agrees() {
        for name in ["rv64gc", "rv32gc", "rv64ic", "rv32ifc", "rv32ec", "rv64ec", "rv64g"] {
            let summary = run(DecodeCheck::new(isa(name)).sweep(), SHORT_ENCODINGS);
            summary.assert_clean();
            let tally = &summary.checks[0].tally;
            assert_eq!((tally.cases, tally.excused), (SHORT_ENCODINGS, 0));
            assert_eq!(tally.counters["legal"] > 10_000, name.ends_with('c'), "{name}");
        }
    }

    #[test]
    fn random_words_agree_with_all_extensions_and_with_each_alone() {
        let alone = Isa::EXTENSIONS.extension_names().map(|name| isa(&format!("rv64i_{name}")));
        let widest = [Isa::RV64, Isa::RV32, Isa::RV32 | Isa::E].map(|base| base | Isa::EXTENSIONS);
        for isa in alone.chain(widest).chain([Isa::MIPS32, Isa::MIPS32EL]) {
            run(DecodeCheck::new(isa), 30_000).assert_clean();
        }
    }

    #[test]
    fn the_generator_reaches_every_instruction() {
        for isa in [Isa::RV64 | Isa::EXTENSIONS, Isa::RV32 | Isa::EXTENSIONS, Isa::MIPS32] {
            let (check, mut entropy) = (DecodeCheck::new(isa), Entropy::from_seed(1));
            let words =
                (0..30_000).map(|_| check.generate(&mut entropy, &Steering::default()).word());
            let reached = BTreeSet::from_iter(words.map(|word| Inst::from_word(isa, word).op));
            let missed = TABLE.iter().filter(|row| row.op.is_in(isa) && !reached.contains(&row.op));
            assert_eq!(Vec::from_iter(missed.map(|row| row.op)), []);
        }
    }

    #[test]
    fn every_erratum_still_reproduces_and_is_repaired() {
        for erratum in errata(Isa::I).iter().chain(errata(Isa::MIPS)) {
            let (name, (isa, word)) = (erratum.name, erratum.example);
            assert!(uncovered(isa, true).is_empty(), "{name} needs llvm-mc; ci/test installs it");
            let inst = Inst::from_word(isa, word);
            let oracles = Disassemblers::open(isa).unwrap();
            let [wrong, repaired] = [oracles.read_unrepaired(&[word]), oracles.read(&[word])]
                .map(|all| all.unwrap().remove(0));
            let is_legal = |reading: &Option<Reading>| reading.is_some();
            if name.starts_with("llvm") && llvm_version() != 14 && !is_legal(&wrong.reading) {
                // Unlike Capstone, llvm-mc is not pinned, and a later one may have the fix.
                continue;
            }
            assert_ne!(wrong.reading, repaired.reading, "{name} no longer reproduces");
            assert_eq!(
                (repaired.erratum, is_legal(&repaired.reading)),
                (Some(name), !inst.is_illegal())
            );
            let check = DecodeCheck::new(isa);
            let verdict = check.judge(&mut Some(oracles), &word.into(), &mut Default::default());
            assert_eq!(verdict.unwrap().divergence(), None, "{name}");
        }
    }

    fn llvm_version() -> u32 {
        let output = std::process::Command::new("llvm-mc").arg("--version").output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        text.split("version ").nth(1).unwrap().split('.').next().unwrap().parse().unwrap()
    }

    /// Our codec with a table that is wrong, but agrees with itself: only an oracle can tell.
    fn swapping<const A: u16, const B: u16>() -> Codec {
        fn swap<const A: u16, const B: u16>(inst: Inst) -> Inst {
            let other = [(A, B), (B, A)].into_iter().find(|&(from, _)| from == inst.op as u16);
            Inst { op: other.map_or(inst.op, |(_, to)| TABLE[usize::from(to)].op), ..inst }
        }
        Codec {
            decode: |isa, bytes| Inst::decode(isa, bytes).map(swap::<A, B>),
            encode: |inst| swap::<A, B>(*inst).encode(),
            ..Codec::CORE
        }
    }

    #[test]
    fn oracles_catch_a_table_that_agrees_with_itself() {
        let ignoring_subsets = Codec {
            decode: |isa, bytes| Inst::decode(isa | Isa::M, bytes),
            parse: |isa, text| Inst::parse(isa | Isa::M, text),
            ..Codec::CORE
        };
        let planted = [
            (swapping::<{ Op::Slt as u16 }, { Op::Sltu as u16 }>(), "slt: taken for sltu"),
            (swapping::<{ Op::Clz as u16 }, { Op::Ctz as u16 }>(), "clz: taken for ctz"),
            (ignoring_subsets, "mul: accepts an illegal encoding"),
        ];
        for (codec, title) in planted {
            let summary = run(DecodeCheck::new(isa("rv64i_zbb")).with_codec(codec), 30_000);
            finding(&summary, title);
        }
        let likely = swapping::<{ Op::MipsBgezal as u16 }, { Op::MipsBgezall as u16 }>();
        let one_order =
            Codec { decode: |_, bytes| Inst::decode(Isa::MIPS32EL, bytes), ..Codec::CORE };
        let two_destinations = Codec {
            decode: |isa, bytes| {
                let word = u32::from_be_bytes(*bytes.first_chunk()?);
                let is_clz = word & 0xfc00_07ff == 0x7000_0020;
                let same = word & !0xf800 | word >> 5 & 0xf800;
                Some(Inst::from_word(isa, if is_clz { same } else { word }))
            },
            ..Codec::CORE
        };
        for (codec, title) in [
            (likely, "bgezal: taken for bgezall"),
            (one_order, "lw: does not encode back"),
            (two_destinations, "clz: does not encode back"),
        ] {
            finding(&run(DecodeCheck::new(Isa::MIPS32).with_codec(codec), 30_000), title);
        }
    }

    #[test]
    fn an_outside_mips_decoder_may_use_aliases_and_know_more() {
        let decode = |isa, bytes: [u8; 4]| {
            let assembly = match Inst::decode(isa, &bytes)? {
                Inst { op: Op::MipsFloat, .. } => "add.s $f0, $f0, $f0".into(),
                inst if inst.is_illegal() => return None,
                inst @ Inst { op: Op::MipsAddu | Op::MipsOr, rs2: Reg::Zero, .. } => {
                    format!("move ${}, ${}", inst.rd as u8, inst.rs1 as u8)
                }
                inst => inst.to_string().replace("$t", "t").replace("wsbh", "seb"),
            };
            Some(Decoded { size: 4, assembly })
        };
        let summary = run(DecodeCheck::new(Isa::MIPS32).with_decoder(decode), 30_000);
        assert_eq!(
            Vec::from_iter(summary.findings.iter().map(|found| &*found.title)),
            ["wsbh: taken for seb"]
        );
    }
}

#[test]
fn round_trips_catch_a_wrong_length_encoder_printer_or_parser() {
    let planted = [
        (
            Codec { decode: |isa, bytes| Inst::decode(isa, bytes.get(..4)?), ..Codec::CORE },
            "c.li: wrong length",
        ),
        (
            Codec { encode: |inst| inst.encode() & !(1 << 31), ..Codec::CORE },
            "beq: does not encode back",
        ),
        (
            Codec { print: |inst| inst.to_string().replace("s11", "s10"), ..Codec::CORE },
            "add: does not parse back",
        ),
        (
            Codec {
                parse: |isa, text| {
                    Inst::parse(isa, text).or(Inst::parse(isa, &text.replace(".aq", "")))
                },
                ..Codec::CORE
            },
            "jal: parses from text that says otherwise",
        ),
    ];
    for (codec, title) in planted {
        finding(&run(DecodeCheck::new(isa("rv32ic")).with_codec(codec), 30_000), title);
    }
}

/// Our decoder as an outsider's, with `spoil` applied to what it reports.
fn spoiled(spoil: fn(Inst, Decoded) -> Option<Decoded>) -> DecodeCheck {
    DecodeCheck::new(Isa::RV64GC).with_decoder(move |isa, bytes: [u8; 4]| {
        let mut inst = Inst::decode(isa, &bytes).filter(|inst| !inst.is_illegal())?;
        match inst.op {
            Op::Fence => inst = Inst { imm: inst.imm & 0xff, ..Inst::blank(inst.op) },
            Op::FenceI | Op::FenceTso => inst = Inst::blank(inst.op),
            _ => {}
        }
        spoil(inst, Decoded { size: inst.size(), assembly: inst.to_string() })
    })
}

#[test]
fn spelling_and_what_the_manual_leaves_open_make_no_difference() {
    let respelled = spoiled(|_, Decoded { size, assembly }| {
        let assembly = assembly.replace("fence.tso", "fence rw, rw");
        let assembly = assembly.replace(", ", "\t").replace("zero", "x0").to_uppercase();
        Some(Decoded { size, assembly })
    });
    run(respelled, 30_000).assert_clean();
}

#[test]
fn each_kind_of_mistake_is_one_shrunk_finding_that_replays() {
    let spoil = |inst: Inst, decoded: Decoded| match inst.op {
        Op::Mulw => None,
        Op::CLw => Some(Decoded { size: 4, ..decoded }),
        Op::Sraw => Some(Decoded { assembly: decoded.assembly.replace("sra", "srl"), ..decoded }),
        Op::Sw if inst.imm < 0 => {
            Some(Decoded { assembly: decoded.assembly.replace('-', ""), ..decoded })
        }
        Op::FaddS => Some(Decoded { assembly: decoded.assembly.replace("rtz", "rne"), ..decoded }),
        Op::Lui if inst.rd == Reg::T6 => panic!("out of registers"),
        _ => Some(decoded),
    };
    let expected = [
        ("mulw: rejected", "0x0200003b"),
        ("c.lw: wrong length", "0x4000"),
        ("sraw: taken for srlw", "0x4000503b"),
        ("sw: wrong operands", "0x80002023"),
        ("fadd.s: wrong operands", "0x00001053"),
        ("lui: panic", "0x00000fb7"),
    ];
    let summary = run(spoiled(spoil), 30_000);
    assert_eq!(summary.findings.len(), expected.len());
    for (title, encoding) in expected {
        let text = &finding(&summary, title).text;
        assert!(text.contains(&format!("encoding = {encoding}\n")), "{text}");
        let (ours, case) = DecodeCheck::load(&document(text), &Options::default()).unwrap();
        assert_eq!(ours.replay(&case).unwrap().divergence(), None);
        assert_eq!(spoiled(spoil).replay(&case).unwrap().divergence().unwrap().title, title);
    }
}

#[test]
#[should_panic(expected = "As a case file")]
fn a_fuzz_target_fails_with_the_case() {
    let check = spoiled(|_, _| None);
    for byte in 0..=u8::MAX {
        dissent::campaign::fuzz_one(&check, &mut None, &[byte]);
    }
}

#[test]
fn rakis_bugs_are_exactly_those_in_the_corpus() {
    let mut kept = BTreeSet::new();
    for path in
        case_files(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpora/decode/raki")]).unwrap()
    {
        let document = Document::read(&path).unwrap();
        let (check, case) = DecodeCheck::load(&document, &Options::default()).unwrap();
        let verdict = check.with_decoder(raki_example::decode).replay(&case).unwrap();
        assert_eq!(verdict.divergence().unwrap().title, document.title());
        kept.insert(document.title().to_owned());
    }
    let summary = Campaign::new(Limit::Cases(600_000)).run(&raki_example::lanes(), &()).unwrap();
    assert_eq!(
        BTreeSet::from_iter(summary.findings.into_iter().map(|finding| finding.title)),
        kept
    );
}

#[test]
fn a_broken_case_file_names_its_fault() {
    let text = "format = 1\ncheck = 'decode'\nisa = 'rv64gq'\nencoding = 1\nexpected = 'c.nop'";
    let error = DecodeCheck::load(&document(text), &Options::default()).err().unwrap().to_string();
    assert!(error.contains("unknown extension `q`") && error.contains("some.case:3"), "{error}");
}

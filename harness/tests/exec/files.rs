//! Case files: the corpus, broken and untidy files, and exports.

use std::path::Path;

use dissent::check::{Options, Registered, Verdict};
use dissent::checks::exec::Exec;
use dissent::corpus::Document;

use crate::mistakes::subject;
use crate::{Sandbox, in_repository};

const CASE: &str = r#"format = 1
check = "exec"
isa = "rv64gc"
program = '''
0x20000: remw a0, a1, zero
         c.sd a0, 0(a2)
         ecall
'''

[[run]]
[run.start]
a1 = "0x180000000"
a2 = "0x210ff8"
[run.end]
pc = "0x20006"
a0 = "0xffffffff80000000"
0x210ff8 = "0xffffffff80000000"
"#;

fn replay(text: &str) -> Result<Verdict, String> {
    let document = Document::parse(Path::new("some.case"), text.to_owned());
    let loaded = document.and_then(|document| Exec::load(&document, &Options::default()));
    loaded.and_then(|(check, case)| check.replay(&case)).map_err(|error| error.to_string())
}

#[test]
fn the_corpus_agrees_with_our_engines_and_with_qemu() {
    let (sandbox, corpus) = (Sandbox::new(), in_repository("corpora/exec"));
    sandbox.run(&format!("dissent replay {corpus}")).expect(0, " 0 diverged, 0 skipped");
    sandbox.write("qemu.sh", "case $(od -An -j4 -N1 -tu1 \"$1\") in *1) qemu-riscv32 \"$1\";; *) qemu-riscv64 \"$1\";; esac");
    sandbox
        .run(&format!("dissent replay {corpus}/kinds --subject 'sh qemu.sh {{elf}}'"))
        .expect(0, " 0 diverged, 0 skipped");
}

#[test]
fn a_wrong_stored_result_diverges() {
    assert_eq!(replay(CASE), Ok(Verdict::Agree));
    for (right, wrong, kind) in [
        ("a0 = \"0xffffffff", "a0 = \"0x1", "wrong result"),
        ("0x210ff8 = \"0xf", "0x210ff8 = \"0xe", "wrong memory"),
        ("pc = \"0x20006\"", "pc = \"0x20004\"", "wrong control flow"),
        ("[run.end]", "[run.end]\nfcsr = \"1\"", "wrong flags"),
        ("[run.end]", "[run.end]\ntrap = \"breakpoint\"", "missing trap"),
    ] {
        let divergence = replay(&CASE.replace(right, wrong)).unwrap().divergence().unwrap();
        assert_eq!(divergence.title, format!("remw, c.sd: {kind}"));
    }
}

#[test]
fn untidy_files_read_as_clean_ones_do() {
    let sandbox = Sandbox::new();
    let untidy = CASE
        .replace("remw a0, a1, zero", "REMW\tA0,X11,Zero  # by zero\n\n")
        .replace("rv64gc", "RV64GC");
    let untidy =
        untidy.replace("0x210ff8", "0X210FF8").replace("a1 =", "\tA1\t=").replace('\n', " \r\n");
    sandbox.write("untidy.CASE", format!("\u{feff}{untidy}"));
    sandbox.run("dissent replay .").expect(0, "1 agreed");
}

#[test]
fn a_broken_file_is_named_with_its_cause() {
    for (right, wrong, cause) in [
        ("format = 1", "format = 2", "case format 2 is unknown"),
        ("rv64gc", "rv32gc", "`remw` is not part of rv32gc"),
        ("a1, zero", "a1", "wrong number of operands"),
        ("0x20000:", "0x20001:", "misaligned"),
        ("0x20000:", "0x9000000:", "programs lie from"),
        ("ecall", "jal zero, 0", "must reach an `ecall`"),
        ("a2 = \"0x210ff8\"", "a2 = \"0x10\"", "touch only its data windows"),
        ("a1 =", "a9 =", "no such register"),
        ("0x180000000", "0x1ffffffffffffffff", "expected a number"),
        ("[run.end]", "[run.end]\nfcsr = \"256\"", "does not fit in 8 bits"),
        ("pc = \"0x20006\"", "", "missing field `pc`"),
        ("[[run]]", "colour = 1\n[[run]]", "unknown field `colour`"),
    ] {
        let error = replay(&CASE.replace(right, wrong)).unwrap_err();
        assert!(error.contains("some.case") && error.contains(cause), "{error}");
    }
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let pieces = [
        "0x",
        "-",
        "ffffffffffffffff",
        "\n",
        "\"",
        "'''",
        "é",
        ":",
        "0",
        "9",
        "#",
        "[",
        "\\",
        "\r",
        "sp",
    ];
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let mut text = CASE.to_owned();
        for _ in 0..rng.usize(1..4) {
            let start = text.floor_char_boundary(rng.usize(..text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..6));
            text.replace_range(start..end, rng.choice(pieces).unwrap());
        }
        if let Err(error) = replay(&text) {
            assert!(error.contains("some.case"), "{error}");
            refused += 1;
        }
    }
    assert!((2000..3000).contains(&refused), "{refused}");
}

#[test]
fn an_exported_elf_checks_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("a.case", CASE);
    sandbox.run("dissent export a.case --format elf -o a.elf").expect(0, "");
    sandbox.run("qemu-riscv64 a.elf").expect(0, "");
    sandbox.run("dissent exec a.elf").expect(0, "");
    let faulty =
        crate::mistakes::as_command("remw_by_zero_is_not_extended").replace("{elf}", "a.elf");
    assert_ne!(sandbox.run(&faulty).code, Some(0));
    sandbox
        .run(&format!("dissent replay a.case {}", subject("remw_by_zero_is_not_extended")))
        .expect(1, "wrong result");
}

#[test]
fn exported_assembly_builds_as_its_header_says_and_runs() {
    let sandbox = Sandbox::new();
    for (name, width) in
        [("stale-code", 64), ("host-rounding", 64), ("page-edge", 64), ("far-branch", 32)]
    {
        let case = in_repository(&format!("corpora/exec/kinds/{name}.case"));
        sandbox.run(&format!("dissent export {case} --format asm -o case.s")).expect(0, "");
        for line in sandbox.read("case.s").lines().filter_map(|line| line.strip_prefix("#   ")) {
            sandbox.run(&format!("riscv64-linux-gnu-{line}")).expect(0, "");
        }
        sandbox.run(&format!("qemu-riscv{width} case.elf")).expect(0, "");
        sandbox
            .run(&format!(
                "llvm-mc -triple=riscv{width} -mattr=+m,+a,+f,+d -filetype=obj case.s -o case.o"
            ))
            .expect(0, "");
    }
}

#[test]
fn exported_json_has_the_code_and_both_states() {
    let sandbox = Sandbox::new();
    sandbox.write("a.case", CASE);
    let json =
        sandbox.run("dissent export a.case --format json -o /dev/stdout").expect(0, "").json();
    assert_eq!(json["code"][0]["bytes"], "3be50502");
    let run = &json["runs"][0];
    assert_eq!(
        (&run["start"]["x"][11], &run["end"]["x"][10]),
        (&"0x180000000".into(), &"0xffffffff80000000".into())
    );
    assert_eq!(run["end"]["memory"]["0x210fe0"].as_str().unwrap()[48..64], *"00000080ffffffff");
}

//! The options of `dissent run`, and the way from a finding back to its subject.

use std::collections::BTreeSet;

use crate::mistakes::subject;
use crate::{Sandbox, in_repository};

const RUN: &str = "dissent run --subject unicorn --seed 7 --cases 40000 --json";

#[test]
fn findings_depend_on_neither_jobs_nor_shards() {
    let sandbox = Sandbox::new();
    let run = |options| sandbox.run(&format!("{RUN} {options}")).expect(1, "");
    let (alone, together) = (run("--jobs 1"), run("--jobs 3"));
    assert_eq!(alone.json()["findings"], together.json()["findings"]);
    assert_eq!(alone.json()["checks"], together.json()["checks"]);
    let shards = [run("--shard 1/2"), run("--shard 2/2")];
    let cases = shards.iter().map(|shard| shard.json()["checks"][0]["cases"].as_u64().unwrap());
    assert_eq!(cases.sum::<u64>(), 40_000);
    let merged = BTreeSet::from_iter(shards.iter().flat_map(|shard| shard.titles()));
    assert_eq!(merged, BTreeSet::from_iter(alone.titles()));
}

#[test]
fn known_findings_are_accepted_and_stale_entries_reported() {
    let (sandbox, run) = (Sandbox::new(), RUN.replace("40000", "5000"));
    let titles = sandbox.run(&run).expect(1, "").titles();
    let list = |titles: &[String]| {
        format!(
            "\u{feff}# accepted\r\n{}\r\nadd: crash # fixed\r\n",
            titles.join("\r\n").to_uppercase()
        )
    };
    sandbox.write("all.txt", list(&titles));
    let ran = sandbox
        .run(&format!("{run} --known all.txt"))
        .expect(0, "known, but did not reproduce: add: crash");
    assert_eq!(ran.json()["not_reproduced"], serde_json::json!(["add: crash"]));

    // Only a finding that is not known ends the run early.
    sandbox.write("some.txt", list(&titles[..2]));
    assert_eq!(
        sandbox.run(&format!("{run} --known some.txt --fail-fast")).expect(1, "").titles(),
        titles[..3]
    );
    sandbox.run(&format!("{run} --known missing.txt")).expect(2, "missing.txt");
}

#[test]
fn a_finding_replays_by_its_printed_command() {
    let sandbox = Sandbox::new();
    let line = format!(
        "dissent run --seed 1 --fail-fast --out 'my cases' {}",
        subject("remw_by_zero_is_not_extended")
    );
    let ran =
        sandbox.run(&line).expect(1, "exec: remw: wrong result").expect(1, "<- first difference");
    let replay = ran.output.lines().find_map(|line| line.trim().strip_prefix("replay: ")).unwrap();
    sandbox.run(replay).expect(1, "remw: wrong result");
    sandbox.run("dissent replay 'my cases'").expect(0, "1 agreed");
    sandbox.run("dissent replay 'my cases' --subject 'qemu-riscv64 {elf}'").expect(0, "1 agreed");
    sandbox.run("dissent replay 'my cases' --subject 'true {elf}'").expect(1, "1 diverged");
}

#[test]
fn shrink_takes_any_subject_and_platform() {
    let (sandbox, case) = (Sandbox::new(), in_repository("corpora/exec/kinds/known-constant.case"));
    sandbox.write("high.toml", "environment = 'exit-only'\ncode = 0x8000_0000");
    let subject = subject("constant_outlives_a_comparison");
    for platform in ["", "--platform high.toml"] {
        let ran = sandbox
            .run(&format!("dissent shrink {case} {subject} {platform}"))
            .expect(0, "lui, feq.s, addi: wrong result");
        let replay =
            ran.output.lines().find_map(|line| line.trim().strip_prefix("replay: ")).unwrap();
        sandbox.run(replay).expect(1, "1 diverged");
    }
    sandbox.run(&format!("dissent shrink {case}")).expect(2, "does not diverge");
}

#[test]
fn bad_usage_exits_with_2() {
    let sandbox = Sandbox::new();
    for (options, cause) in [
        ("run exec --cases 0", "nothing was compared"),
        ("run exec --isa rv64gcv", "unknown extension `v`"),
        ("run exec --shape round", "no shape is called `round`"),
        ("run exec --isa rv32i --shape float", "no programs of the shape `float`"),
        ("run decode --subject unicorn", "only `exec` runs"),
        ("run --shard 0/2", "I from 1 to N"),
        ("replay tmp", "nothing was compared"),
        ("replay missing", "missing: No such file"),
    ] {
        sandbox.run(&format!("dissent {options}")).expect(2, cause);
    }
}

#[test]
fn the_summary_names_what_no_outside_oracle_covered() {
    let line = format!(
        "env DISSENT_QEMU_DIR=tmp {} run exec --isa rv64im_zbb --cases 100 --json",
        env!("CARGO_BIN_EXE_dissent")
    );
    let ran = Sandbox::new().run(&line).expect(0, "no outside oracle covered: zbb");
    assert_eq!(ran.json()["checks"][0]["uncovered"], serde_json::json!(["zbb"]));
}

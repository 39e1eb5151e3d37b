//! Subjects that misbehave as processes.

use std::time::Duration;

use crate::{Ran, Sandbox};

const QEMU: &str = "qemu-riscv64 \"$1\"";

/// Runs a short campaign on a shell script, which gets the ELF as `$1`.
fn on_script(sandbox: &Sandbox, script: &str, options: &str) -> Ran {
    sandbox.write("subject.sh", script);
    sandbox.run(&format!(
        "dissent run --cases 2000 --seed 1 --jobs 1 {options} --subject 'sh subject.sh {{elf}}'"
    ))
}

/// Waits until `condition` holds. The limit is only for a test that would otherwise never end.
#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let pause = |_: &u32| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    };
    assert!((0..3000).find(pause).is_some());
}

/// Waits until none of the processes listed in the file `pids` is running.
#[track_caller]
fn assert_all_ended(sandbox: &Sandbox) {
    let pids = sandbox.read("pids");
    assert!(!pids.is_empty());
    for pid in pids.lines() {
        let status = format!("/proc/{pid}/stat");
        wait_until(|| {
            std::fs::read_to_string(&status).ok().is_none_or(|line| line.contains(") Z "))
        });
    }
}

#[test]
fn a_subject_that_does_nothing_never_passes() {
    let sandbox = Sandbox::new();
    sandbox.write("exit.toml", "environment = 'exit-only'");
    for platform in ["", "--platform exit.toml"] {
        for script in ["exit 0", "echo wrong usage >&2; exit 1", "cat \"$1\" >/dev/null"] {
            on_script(&sandbox, script, platform).expect(2, "does not run rv64gc programs");
        }
    }
    sandbox
        .run("dissent run --subject 'no-such-emulator {elf}'")
        .expect(2, "cannot run `no-such-emulator");
    sandbox.run("dissent run --subject qemu-riscv64").expect(2, "{elf}");
}

#[test]
fn a_subject_that_fails_the_empty_program_is_one_finding() {
    let sandbox = Sandbox::new();
    for (script, title) in [
        ("kill -SEGV $$", "set-up code: crash"),
        ("yes", "set-up code: crash"),
        (&format!("{QEMU} >/dev/null"), "set-up code: crash"),
        ("sleep 600", "set-up code: hang"),
    ] {
        let timeout = if title.ends_with("hang") { "200ms" } else { "20s" };
        let ran = on_script(&sandbox, script, &format!("--json --timeout {timeout}")).expect(1, "");
        assert_eq!(ran.titles(), [title], "{script}");
        assert_eq!(ran.json()["checks"][0]["cases"], 1);
    }
}

#[test]
fn banners_buffering_and_noise_raise_no_alarm() {
    let script = format!("echo Emulator 1.0; {QEMU} >buffer; seq 20000 >&2; cat buffer; echo Done");
    on_script(&Sandbox::new(), &script, "").expect(0, "No divergence in 2,000 cases");
}

#[test]
fn what_a_subject_prints_stays_text() {
    let ran = on_script(&Sandbox::new(), "printf '\\033[2Jgone\\n' >&2; kill -ABRT $$", "");
    assert!(!ran.expect(1, "[2Jgone").text.contains('\x1b'));
}

#[test]
fn children_that_a_subject_leaves_are_ended() {
    let sandbox = Sandbox::new();
    on_script(&sandbox, &format!("sleep 600 & echo $! >>pids; {QEMU}"), "")
        .expect(0, "No divergence");
    assert_all_ended(&sandbox);
}

#[test]
fn ctrl_c_ends_the_subject_and_leaves_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("subject.sh", "sleep 600 & echo $! >new; echo $$ >>new; mv new pids; wait");
    let mut command =
        sandbox.command("dissent run --jobs 1 --timeout 10m --subject 'sh subject.sh {elf}'");
    let run = command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| sandbox.path("pids").exists());
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&run),
        rustix::process::Signal::INT,
    )
    .unwrap();
    let ended = run.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("interrupted"));
    assert_all_ended(&sandbox);
    assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn a_crash_and_a_hang_are_traced_to_their_instructions() {
    for (mistake, title) in
        [("fence_tso_is_unknown", "fence.tso: crash"), ("remu_by_zero_hangs", "remu: hang")]
    {
        let subject = crate::mistakes::subject(mistake);
        let line = format!(
            "dissent run --seed 1 --cases 100000 --jobs 1 --fail-fast --timeout 1s --json {subject}"
        );
        assert_eq!(Sandbox::new().run(&line).expect(1, "").titles(), [title]);
    }
}

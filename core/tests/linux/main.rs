//! Real programs, compiled for RISC-V as the tests run, under the loader and the system calls.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use dissent_core::guest::Cause;
use dissent_core::guest::riscv::{Isa, Rv32, Rv64};
use dissent_core::interp::{Engine, Machine};
use dissent_core::linux::Termination::{Exited, Signalled, Trapped};
use dissent_core::linux::{Abi, Access, Executable, Launch, LoadError, Process, Termination};

const EACCES: Termination = Exited(13);

static GLIBC: LazyLock<Vec<u8>> = LazyLock::new(|| compile("glibc.c", "-O1 -static -w"));
static FREESTANDING: LazyLock<Vec<u8>> = LazyLock::new(|| freestanding("rv64imc", "lp64"));

fn compile(source: &str, options: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let status = Command::new("riscv64-linux-gnu-gcc")
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/linux").join(source))
        .args(options.split(' '))
        .current_dir(&folder)
        .status()
        .expect("riscv64-linux-gnu-gcc is needed; ci/test installs it");
    assert!(status.success());
    fs::read(folder.path().join("a.out")).unwrap()
}

fn freestanding(isa: &str, abi: &str) -> Vec<u8> {
    compile("freestanding.S", &format!("-static -nostdlib -march={isa} -mabi={abi}"))
}

fn launch(arguments: &[&str]) -> Launch {
    let arguments = ["program"].iter().chain(arguments).map(Into::into).collect();
    Launch { arguments, ..Launch::default() }
}

fn load<I: Abi<Isa = Isa>>(elf: &[u8], launch: Launch) -> Result<(Process, Machine<I>), LoadError> {
    let executable = Executable::parse(elf)?;
    let mut machine = Machine::new(executable.riscv_isa()?, Engine::Threaded);
    Ok((Process::load(&mut machine, &executable, launch)?, machine))
}

/// How the program ended, and what it wrote to standard output and standard error.
fn run<I: Abi<Isa = Isa>>(elf: &[u8], mut launch: Launch) -> (Termination, [String; 2]) {
    let files = [0, 1, 2].map(|_| tempfile::tempfile().unwrap());
    let rewound = |mut file: File| file.rewind().map(|()| file).unwrap();
    (&files[0]).write_all(b"input").unwrap();
    for (stream, file) in launch.streams.iter_mut().zip(&files) {
        stream.get_or_insert(rewound(file.try_clone().unwrap()).into());
    }
    let (mut process, mut machine) = load::<I>(elf, launch).unwrap();
    let termination = process.run(&mut machine);
    let [_, output, errors] = files.map(|file| std::io::read_to_string(rewound(file)).unwrap());
    (termination, [output, errors])
}

/// Runs a scene of `glibc.c`, which reports a failed assertion on standard error.
fn scene(arguments: &[&str], grants: &[(&Path, Access)]) -> Termination {
    let mut launch = launch(arguments);
    for &(path, access) in grants {
        launch.grants.add(path, access).unwrap();
    }
    let (termination, [_, errors]) = run::<Rv64>(&GLIBC, launch);
    assert_eq!(errors, "");
    termination
}

#[test]
fn a_program_gets_its_arguments_streams_and_only_the_granted_environment() {
    let launch = Launch { environment: vec!["A=b".into()], ..launch(&["echo", "", "two words"]) };
    let printed = ["[program][echo][][two words]{A=b}input".into(), "to stderr".into()];
    assert_eq!(run::<Rv64>(&GLIBC, launch), (Exited(7), printed));
}

#[test]
fn freestanding_programs_run_on_each_base() {
    let expected = (Exited(3), ["hi".into(), String::new()]);
    let launch = || launch(&["hi", "there"]);
    assert_eq!(run::<Rv64>(&FREESTANDING, launch()), expected);
    assert_eq!(run::<Rv32>(&freestanding("rv32imc", "ilp32"), launch()), expected);
    assert_eq!(run::<Rv32>(&freestanding("rv32e", "ilp32e"), launch()), expected);
    let movable = compile("freestanding.S", "-nostdlib -pie -Wl,--no-dynamic-linker");
    assert_eq!(run::<Rv64>(&movable, launch()), expected);
}

#[test]
fn system_calls_behave_as_on_linux() {
    assert_eq!(scene(&["memory"], &[]), Exited(0));
    assert_eq!(scene(&["exhaustion"], &[]), Exited(0));
    assert_eq!(scene(&["surroundings"], &[]), Exited(0));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    assert_eq!(scene(&["files", path.to_str().unwrap()], &[(path, Access::Write)]), Exited(0));
    assert_eq!(fs::read(path.join("new")).unwrap(), b"abCde");
}

#[test]
fn crashes_end_as_signals_do() {
    assert_eq!(scene(&["abort"], &[]), Signalled(6));
    for (name, cause) in [("null", Cause::LoadFault), ("overflow", Cause::StoreFault)] {
        let end = scene(&[name], &[]);
        assert!(matches!(end, Trapped { trap, .. } if trap.cause == cause), "{name}: {end}");
        assert_eq!(end.code(), 139);
    }
    let closed_pipe = std::io::pipe().unwrap().1;
    let launch = Launch { streams: [None, Some(closed_pipe.into()), None], ..launch(&["yes"]) };
    assert_eq!(run::<Rv64>(&GLIBC, launch).0, Signalled(13));
}

#[test]
fn a_guest_reaches_only_what_is_granted() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for name in ["in", "in-too", "out"] {
        fs::create_dir(at(name)).unwrap();
    }
    for name in ["secret", "single", "in/file", "in-too/file"] {
        fs::write(at(name), "kept").unwrap();
    }
    symlink("file", at("in/near")).unwrap();
    symlink("../secret", at("out/relative")).unwrap();
    symlink(at("secret"), at("out/absolute")).unwrap();
    symlink("../planted", at("out/dangling")).unwrap();
    symlink("..", at("out/up")).unwrap();
    let paths = ["in", "single", "out", "fresh"].map(at);
    let accesses = [Access::Read, Access::Read, Access::Write, Access::Write];
    let grants = Vec::from_iter(paths.iter().map(|path| &**path).zip(accesses));
    let attempt = |line: &str| {
        let line = line.replace(' ', &format!("\n{}/", folder.path().display()));
        scene(&Vec::from_iter(line.lines()), &grants)
    };

    let allowed = "read in/file, read in/near, read out/../single, stat in, write fresh, \
        write out/new, rename out/new out/newer, remove out/newer";
    for line in allowed.split(", ") {
        assert_eq!(attempt(line), Exited(0), "{line}");
    }
    let refused = "read secret, read missing, stat secret, read in/../secret, read in-too/file, \
        read in/.., read out/relative, read out/absolute, read out/up/secret, stat out/relative, \
        write out/dangling, write in/file, write in/new, write single, truncate in/file, \
        remove in/file, remove out, remove out/up/secret, rename in/file out/file, \
        rename fresh planted, rename fresh out/up/planted, rename out/absolute fresh";
    for line in refused.split(", ") {
        assert_eq!(attempt(line), EACCES, "{line}");
    }
    assert_eq!(scene(&["read", at("single").to_str().unwrap()], &[]), EACCES);
    assert!(!at("planted").exists());
    assert_eq!(fs::read(at("in/file")).unwrap(), b"kept");
}

#[test]
fn what_cannot_run_is_refused_with_its_cause() {
    let cause = |elf: &[u8], launch| load::<Rv64>(elf, launch).err().unwrap().to_string();
    let patched = |offset: usize, bytes: &[u8]| {
        let mut elf = FREESTANDING.clone();
        elf[offset..][..bytes.len()].copy_from_slice(bytes);
        elf
    };
    let cases = [
        (b"#!/bin/sh".to_vec(), "not an ELF file"),
        (FREESTANDING[..70].to_vec(), "broken ELF file"),
        (GLIBC[..5000].to_vec(), "runs past the end of the file"),
        (patched(16, &[1]), "not an executable"),
        (patched(18, &[62]), "64-bit little-endian x86-64"),
        (patched(24, &[0; 8]), "the entry point 0x0 is not in code"),
        (freestanding("rv32i", "ilp32"), "32-bit little-endian RISC-V"),
        (compile("glibc.c", "-w"), "link it with -static"),
    ];
    for (elf, expected) in cases {
        let cause = cause(&elf, Launch::default());
        assert!(cause.contains(expected), "`{cause}` lacks `{expected}`");
    }
    assert!(cause(&FREESTANDING, launch(&[&"x".repeat(3 << 20)])).contains("limit of 2 MiB"));
}

#[test]
fn damaged_headers_never_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut loaded = 0;
    for _ in 0..10_000 {
        let mut elf = FREESTANDING.clone();
        for _ in 0..rng.u8(1..4) {
            let values =
                [0, 1 << 32, 1 << 63, u64::MAX, u64::MAX << 12, rng.u64(..) >> rng.u32(..64)];
            let value = rng.choice(values).unwrap();
            elf[8 * rng.usize(..36)..][..8].copy_from_slice(&value.to_le_bytes());
        }
        loaded += u32::from(load::<Rv64>(&elf, Launch::default()).is_ok());
    }
    assert!((1_000..9_000).contains(&loaded), "{loaded}");
}

#[test]
fn no_arguments_make_a_system_call_panic() {
    use dissent_core::guest::riscv::Reg;
    let mut rng = fastrand::Rng::with_seed(1);
    let null = || Some(File::options().read(true).write(true).open("/dev/null").unwrap().into());
    let sleeps = [101, 115];
    let mut succeeded = 0;
    for _ in 0..100 {
        let launch = Launch { streams: [null(), null(), null()], ..Launch::default() };
        let (mut process, mut machine) = load::<Rv64>(&FREESTANDING, launch).unwrap();
        let stack = machine.hart().x(Reg::Sp) & !0xfff;
        for number in (0..300).filter(|number| !sleeps.contains(number)) {
            for reg in [Reg::A0, Reg::A1, Reg::A2, Reg::A3, Reg::A4, Reg::A5] {
                let values =
                    [0, 1, 2, 0x22, 0x1000, stack, stack, 1 << 63, u64::MAX << 12, u64::MAX];
                machine.hart_mut().set_x(reg, rng.choice(values).unwrap());
            }
            machine.hart_mut().set_x(Reg::A7, number);
            let _ = process.system_call(&mut machine);
            succeeded += u32::from(machine.hart().x(Reg::A0) == 0);
        }
    }
    assert!(succeeded > 500, "{succeeded}");
}

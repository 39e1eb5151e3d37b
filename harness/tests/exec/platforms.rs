//! Each kind of platform, on qemu.

use crate::mistakes::subject;
use crate::{Ran, Sandbox, in_repository};

fn run(platform: &str, options: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("platform.toml", platform);
    sandbox.run(&format!(
        "dissent run --seed 1 --jobs 1 --timeout 20s --platform platform.toml {options}"
    ))
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(in_repository(&format!("harness/platforms/{name}.toml"))).unwrap()
}

#[test]
fn linux_programs_run_on_every_base() {
    for isa in ["rv32gc", "rv32i", "rv64imac_zba_zbc_zbs", "RV64IMF"] {
        let options =
            format!("--cases 3000 --isa {isa} --subject 'qemu-riscv{} {{elf}}'", &isa[2..4]);
        run("", &options).expect(0, "No divergence");
    }
}

#[test]
fn programs_for_sixteen_registers_run_on_our_own_loader() {
    for isa in ["rv32e", "rv64emc"] {
        let subject = format!("--subject '{} exec {{elf}}'", env!("CARGO_BIN_EXE_dissent"));
        run("", &format!("--cases 3000 --isa {isa} {subject}")).expect(0, "No divergence");
    }
}

#[test]
fn bare_metal_programs_run_on_the_spike_machine() {
    for width in [32, 64] {
        let subject =
            format!("--subject 'qemu-system-riscv{width} -M spike -display none -bios {{elf}}'");
        run(&sample("spike"), &format!("--cases 1500 --isa rv{width}gc {subject}"))
            .expect(0, "No divergence");
    }
}

#[test]
fn programs_that_only_exit_run_at_any_address() {
    for (code, width) in [(0, 32), (0x7800_0000u32, 32), (0x8000_0000, 32), (0x8000_0000, 64)] {
        let platform = format!(
            "environment = 'exit-only'\ncode = {code}\nself-modifying = false\n\
             exit = ['addi a7, zero, 94', 'ecall']\nfail = ['ebreak']"
        );
        let subject = format!("--subject 'qemu-riscv{width} -B 0x100000000 {{elf}}'");
        run(&platform, &format!("--cases 2000 --isa rv{width}im {subject}"))
            .expect(0, "No divergence");
    }
}

#[test]
fn a_program_that_checks_itself_finds_mistakes() {
    let options = format!("--cases 50000 --fail-fast --json {}", subject("sllw_takes_six_bits"));
    assert_eq!(
        run("environment = 'exit-only'", &options).expect(1, "").titles(),
        ["sllw: wrong result"]
    );
}

#[test]
fn excluded_instructions_and_misaligned_accesses_are_left_out() {
    let options = format!(
        "--cases 25000 {}",
        subject("sllw_takes_six_bits,store_across_pages_loses_its_last_byte")
    );
    run("exclude = ['SLLW']\nmisaligned = false", &options).expect(0, "No divergence");
    run("", &options).expect(1, "sllw: wrong result").expect(1, "when misaligned");
}

#[test]
fn where_traps_are_fatal_a_subject_must_die() {
    for environment in ["linux", "exit-only"] {
        let platform = sample("linux-traps").replace("\"linux\"", &format!("'{environment}'"))
            + "protected = true";
        let options = "--cases 40 --shape traps";
        run(&platform, &format!("{options} --subject 'qemu-riscv64 {{elf}}'"))
            .expect(0, "No divergence");
        run(&platform, &format!("{options} {}", subject("ebreak_is_skipped")))
            .expect(1, "ebreak: missing trap");
    }
}

#[test]
fn a_broken_platform_file_is_named_with_its_cause() {
    for (platform, cause) in [
        ("enviroment = 'linux'", "unknown field `enviroment`"),
        ("environment = 'dos'", "expected one of `linux`, `tohost`, `exit-only`"),
        ("code = 0x10001", "multiples of 4096"),
        ("code = -4096", "invalid value"),
        ("code = 0x10000\ndata = 0x20000", "overlaps"),
        ("exclude = ['frobnicate']", "names no instruction"),
        ("exit = ['li a7, 93']", "unknown instruction `li`"),
        ("strict = true", "`strict` needs `traps`"),
        ("code = ", "platform.toml:1"),
    ] {
        run(platform, "--subject 'qemu-riscv64 {elf}'").expect(2, "platform.toml").expect(2, cause);
    }
    run("traps = 'precise'", "--subject 'qemu-riscv64 {elf}'")
        .expect(2, "cannot report traps precisely");
    run("code = 0x1_0000_0000", "--isa rv32i --subject match").expect(2, "on RV32");
}

#[test]
fn the_zkvm_sample_gives_read_only_code_of_valid_instructions() {
    use dissent_core::guest::riscv::Inst;
    use object::{Object, ObjectSection, SectionFlags, elf};

    let sandbox = Sandbox::new();
    sandbox.write("zkvm.toml", sample("zkvm"));
    let case = in_repository("corpora/exec/kinds/far-branch.case");
    sandbox
        .run(&format!("dissent export {case} --platform zkvm.toml --format elf -o case.elf"))
        .expect(0, "");
    let bytes = std::fs::read(sandbox.path("case.elf")).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let text = file.section_by_name(".text").unwrap();
    assert_eq!(text.address(), 0x7800_0000);
    assert!(
        matches!(text.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags == elf::SHF_ALLOC | elf::SHF_EXECINSTR)
    );
    for word in text.data().unwrap().chunks(4) {
        assert!(!Inst::decode("rv32i".parse().unwrap(), word).unwrap().is_illegal(), "{word:x?}");
    }
}

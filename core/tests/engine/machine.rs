use dissent_core::guest::riscv::Reg;

use super::*;

/// Four instructions a turn, of which the first counts the turns.
const LOOP: &str = "c.addi a0, 1; sd a0, 0(a1); fadd.d fa0, fa0, fa0; c.j -10";

#[test]
fn a_budget_stops_every_engine_at_the_same_instruction() {
    on_every_engine(LOOP, |machine| {
        machine.hart_mut().set_x(Reg::A1, DATA);
        let mut spent = 0;
        for budget in [0, 1, 2, 3, 15, 16, 17, 1023, 1024, 1025, 1_000_001, 5, 100_002, 7] {
            assert_eq!(machine.run(budget), Stop::OutOfBudget);
            spent += budget;
            assert_eq!(machine.retired(), spent);
            assert_eq!(machine.pc(), CODE + [0, 2, 6, 10][spent as usize % 4]);
            assert_eq!(machine.hart().x(Reg::A0), spent.div_ceil(4));
        }
    });
}

#[test]
fn long_runs_fit_a_small_stack() {
    let run = || {
        on_every_engine(LOOP, |machine| {
            machine.hart_mut().set_x(Reg::A1, DATA);
            assert_eq!(machine.run(400_000), Stop::OutOfBudget);
        });
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_jump_to_unmapped_memory_retires_and_the_fetch_faults() {
    on_every_engine("jal ra, -4096", |machine| {
        assert_eq!(machine.run(1), Stop::OutOfBudget);
        assert_eq!(machine.run(1), trap(Cause::FetchFault, CODE - 4096));
        assert_eq!((machine.retired(), machine.hart().x(Reg::Ra)), (1, CODE + 4));
    });
}

#[test]
fn a_misaligned_jump_traps_before_it_links() {
    for engine in Engine::ALL {
        let mut machine = machine("rv64i".parse().unwrap(), engine, "jal ra, 6");
        assert_eq!(machine.run(1), trap(Cause::MisalignedFetch, CODE + 6));
        assert_eq!((machine.pc(), machine.retired(), machine.hart().x(Reg::Ra)), (CODE, 0, 0));
    }
}

#[test]
fn an_instruction_cut_off_by_the_end_of_its_mapping_faults_until_the_rest_arrives() {
    on_every_engine("c.nop", |machine| {
        let (end, bytes) = (CODE + 0x2000, assemble(Isa::RV64GC, "c.nop; lui a0, 0x12345; ecall"));
        machine.memory_mut().write(end - 4, &bytes[..4]).unwrap();
        machine.set_pc(end - 4);
        assert_eq!(machine.run(9), trap(Cause::FetchFault, end));
        assert_eq!((machine.pc(), machine.retired()), (end - 2, 1));
        machine.memory_mut().map(end..end + 0x1000, Permissions::EXECUTE).unwrap();
        machine.memory_mut().write(end, &bytes[4..]).unwrap();
        assert_eq!(machine.run(9), trap(Cause::SystemCall, 0));
        assert_eq!(machine.hart().x(Reg::A0), 0x1234_5000);
    });
}

#[test]
fn the_hosts_changes_to_hot_code_take_effect() {
    on_every_engine("addi a0, a0, 1; jal zero, -4", |machine| {
        machine.run(200_000);
        machine
            .memory_mut()
            .write(CODE + 2, &assemble(Isa::RV64GC, "addi a0, a0, 3")[2..])
            .unwrap();
        machine.run(200_000);
        assert_eq!(machine.hart().x(Reg::A0), 400_000);
        machine.memory_mut().protect(CODE..CODE + 0x1000, Permissions::READ).unwrap();
        assert_eq!(machine.run(9), trap(Cause::FetchFault, CODE));
    });
}

#[test]
fn only_a_jump_springs_the_return_trap() {
    let text = "addi a0, a0, -1; bne a0, zero, -4; addi a1, a1, 1; jal zero, -4";
    on_every_engine(text, |machine| {
        machine.hart_mut().set_x(Reg::A0, 100_000);
        machine.set_return_trap(Some(CODE + 8));
        assert_eq!(machine.run(u64::MAX), Stop::Returned);
        assert_eq!((machine.pc(), machine.retired()), (CODE + 8, 200_002));
    });
}

#[test]
fn a_patched_function_on_another_page_is_reached_by_every_kind_of_call() {
    for call in ["jal ra, 4096", "jalr ra, 0(a1)"] {
        on_every_engine(&format!("{call}; jal zero, -4"), |machine| {
            machine.hart_mut().set_x(Reg::A1, CODE + 4096);
            for step in [1, 3] {
                let function = format!("addi a0, a0, {step}; jalr zero, 0(ra)");
                machine.memory_mut().write(CODE + 4096, &assemble(Isa::RV64GC, &function)).unwrap();
                assert_eq!(machine.run(400_000), Stop::OutOfBudget);
            }
            assert_eq!(machine.hart().x(Reg::A0), 400_000);
        });
    }
}

//! Objects and assembly, in real programs.

use std::process::Command;

use dissent::check::{Check, Steering};
use dissent::checks::ir::{Backend, Ir};
use dissent::entropy::Entropy;
use dissent::oracles::backend::contents::difference;
use dissent::oracles::backend::gcc::{Gcc, Output};
use dissent_core::codegen::{Compiler, Options};
use dissent_core::target::{Architecture, Target, a64, x64};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::encoder::assembled;
use crate::parse;

const LITTLE_ENDIAN: [&Target; 2] = [&x64::TARGET, &a64::TARGET];

const HARDENED: Options = Options {
    x86_64_v3: false,
    frame_pointer: false,
    stack_clash_protection: true,
    stack_protector: true,
    cf_protection: true,
    patchable_entry: 3,
    check_allocation: true,
};

fn object(target: &Target, options: Options, text: &str) -> Vec<u8> {
    Compiler::new(target, options).unwrap().compile_module(&parse(text)).unwrap().object().unwrap()
}

fn run(target: &Target, options: Options, ir: &str, c: &str, flags: &[&str]) -> Output {
    let gcc = Gcc::new(target).unwrap();
    let files = [("main.c", c.as_bytes()), ("ours.o", &object(target, options, ir))];
    gcc.run(&gcc.link(&files, flags).unwrap().unwrap()).unwrap()
}

fn printed(output: &Output) -> &str {
    std::str::from_utf8(&output.bytes).unwrap()
}

const WITH_BUFFER: &str = "
extern @fill(ptr, i64)
func @with_buffer(%n: i64) -> i64 {
  local $buffer size 4608 align 16
entry:
  %p = addr $buffer
  call @fill(%p, %n)
  %first = load i64 %p
  ret %first
}";

#[test]
fn an_overflow_ends_in_the_c_librarys_failure_call() {
    let c = r#"
        #include <stdio.h>
        #include <string.h>
        void fill(char *buffer, long count) { memset(buffer, 7, count); }
        long with_buffer(long);
        int main(void) { printf("%lx\n", with_buffer(4608)); fflush(stdout); with_buffer(4624); puts("unnoticed"); }"#;
    for target in LITTLE_ENDIAN {
        let output = run(target, HARDENED, WITH_BUFFER, c, &["-O2"]);
        assert_eq!(printed(&output), "707070707070707\n");
        assert!(output.errors.contains("stack smashing detected"), "{output:?}");
    }
}

#[test]
fn a_huge_probed_frame_faults_in_a_guard_of_one_page() {
    let ir = "
        func @fixed(%n: i64) -> i64 {
          local $huge size 20000000
        entry:
          %p = addr $huge
          store i64 %n, %p
          ret 0
        }
        func @dynamic(%n: i64) -> i64 {
        entry:
          %p = alloca %n
          store i64 %n, %p
          ret 0
        }";
    // Beneath the guard lies plenty of memory that a frame could leap into.
    let c = r#"
        #include <setjmp.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <ucontext.h>
        long fixed(long), dynamic(long);
        static long (*function)(long);
        static char *guard, other_stack[1 << 16];
        static sigjmp_buf back;
        static void fault(int signal, siginfo_t *info, void *context) {
          siglongjmp(back, (char *)info->si_addr >= guard && (char *)info->si_addr < guard + 4096 ? 1 : 2);
        }
        static void enter(void) { function(20000000); siglongjmp(back, 3); }
        int main(void) {
          guard = (char *)mmap(0, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (60 << 20);
          mprotect(guard, 4096, PROT_NONE);
          sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, 0);
          sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
          for (volatile int i = 0; i < 2; i++) {
            static ucontext_t context;
            function = i ? dynamic : fixed;
            int outcome = sigsetjmp(back, 1);
            if (outcome) { puts(outcome == 1 ? "guard" : outcome == 2 ? "elsewhere" : "leapt"); continue; }
            getcontext(&context);
            context.uc_stack = (stack_t){.ss_sp = guard + 4096, .ss_size = 1 << 20};
            makecontext(&context, enter, 0);
            setcontext(&context);
          }
        }"#;
    for target in LITTLE_ENDIAN {
        let probed = Options { stack_clash_protection: true, ..Options::default() };
        assert_eq!(printed(&run(target, probed, ir, c, &[])), "guard\nguard\n");
        assert_eq!(printed(&run(target, Options::default(), ir, c, &[])), "leapt\nleapt\n");
    }
}

const NESTED: &str = "
extern @leaf(ptr)
func @inner(%n: i64) -> i64 windows {
  local $aligned size 64 align 256
entry:
  %p = addr $aligned
  %q = alloca %n
  call @leaf(%p)
  call @leaf(%q)
  ret %n
}
func @middle(%n: i64) -> i64 pinned {
  local $small size 40
entry:
  %r = call @inner(%n)
  ret %r
}
func @outer(%n: i64) -> i64 {
  local $large size 70000
entry:
  %r = call @middle(%n)
  %sum = add i64 %r, %n
  ret %sum
}";

#[test]
#[cfg(target_arch = "x86_64")]
fn gdb_finds_its_way_back_through_our_frames() {
    let c = "void leaf(void *p) {} long outer(long); int main(void) { return outer(100) != 200; }";
    for options in [Options::default(), HARDENED] {
        let gcc = Gcc::new(&x64::TARGET).unwrap();
        let files = [("main.c", c.as_bytes()), ("ours.o", &object(&x64::TARGET, options, NESTED))];
        let program = gcc.link(&files, &[]).unwrap().unwrap();
        let script = [
            "-nx",
            "-batch",
            "-iex",
            "set debuginfod enabled off",
            "-ex",
            "break leaf",
            "-ex",
            "run",
            "-ex",
            "backtrace",
        ];
        let output = Command::new("gdb").args(script).arg(program).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        let frames = Vec::from_iter(
            text.lines()
                .filter(|line| line.starts_with('#'))
                .filter_map(|line| line.split_whitespace().rev().nth(1)),
        );
        assert_eq!(frames, ["leaf", "inner", "middle", "outer", "main"], "{output:?}");
    }
}

#[test]
fn libgccs_unwinder_finds_its_way_back_on_both_targets() {
    let c = r#"
        #include <stdio.h>
        #include <unwind.h>
        long inner(), middle(), outer(long);
        int main(void) { return outer(100) != 200; }
        static _Unwind_Reason_Code name(struct _Unwind_Context *context, void *unused) {
          void *start = (void *)_Unwind_GetRegionStart(context);
          printf("%s", start == inner ? "i" : start == middle ? "m" : start == outer ? "o" : start == main ? "M" : "");
          return _URC_NO_REASON;
        }
        void leaf(void *p) { _Unwind_Backtrace(name, 0); }"#;
    for target in LITTLE_ENDIAN {
        let output = run(target, HARDENED, &NESTED.replace(" windows", ""), c, &[]);
        assert_eq!((printed(&output), output.status.unwrap().code()), ("imoMimoM", Some(0)));
    }
}

#[test]
fn big_endian_objects_work_with_gccs_code() {
    let ir = "
        extern @last(i64, i64, i64, i64, i64, i64, i64, i64, i8, i16, i32) -> i32
        func @first(%a: ptr, %b: i64, %c: i64, %d: i64, %e: i64, %f: i64, %g: i64, %h: i64, %i: i16, %j: i32) -> i32 {
        entry:
          %top = load i8 %a
          %callee = addr @last
          %r = call %callee(%b, %b, %c, %d, %e, %f, %g, %h, %top, %i, %j) -> i32
          ret %r
        }";
    let c = r#"
        long __stack_chk_guard = 99;
        void __stack_chk_fail(void) { __builtin_trap(); }
        int first(void *, long, long, long, long, long, long, long, short, int);
        int last(long a, long b, long c, long d, long e, long f, long g, long h, char i, short j, int k) { return i + j + k + h; }
        void _start(void) {
          int word = 0x01020304;
          register long status asm("x0") = first(&word, 0, 0, 0, 0, 0, 0, 100, 20, 4), call asm("x8") = 93;
          asm volatile("svc 0" : : "r"(status), "r"(call));
        }"#;
    assert_eq!(
        run(&a64::BIG_ENDIAN_TARGET, HARDENED, ir, c, &["-O1"]).status.unwrap().code(),
        Some(125)
    );
}

#[test]
fn branches_and_addresses_reach_across_more_than_a_mebibyte() {
    let filler = "  store i64 0x123456789abcdef0, %p\n".repeat(56_000);
    let ir = format!(
        "func @far(%p: ptr, %n: i64) -> i64 {{
        entry:
          %label = addr landing
          jump top(%n, 0)
        top(%left: i64, %rounds: i64):
          %odd = and i64 %left, 1
          branch %odd, skip, second
        second:
          %big = icmp ugt i64 %left, 5
          branch %big, skip, long
        long:
        {filler}  jump skip
        skip:
          %fewer = sub i64 %left, 1
          %more = add i64 %rounds, 1
          branch %fewer, top(%fewer, %more), out
        out:
          goto %label
        landing:
          ret %more
        }}"
    );
    let c = "long far(long *, long); int main(void) { long word = 0; return far(&word, 9) + (word == 0x123456789abcdef0); }";
    assert_eq!(run(&a64::TARGET, Options::default(), &ir, c, &[]).status.unwrap().code(), Some(10));
}

#[test]
fn patchable_entries_are_listed_and_shared_libraries_link() {
    for target in LITTLE_ENDIAN {
        let bytes = object(target, HARDENED, &NESTED.replace(" windows", ""));
        let file = object::File::parse(&*bytes).unwrap();
        let entries = file.section_by_name("__patchable_function_entries").unwrap();
        let listed =
            Vec::from_iter(entries.relocations().map(|(_, relocation)| relocation.addend() as u64));
        let starts =
            ["inner", "middle", "outer"].map(|name| file.symbol_by_name(name).unwrap().address());
        assert_eq!(listed, starts.map(|start| start + 4));
        assert!(file.section_by_name(".note.gnu.property").is_some());
    }
    let gcc = Gcc::new(&x64::TARGET).unwrap();
    let files = [("ours.o", &*object(&x64::TARGET, HARDENED, NESTED))];
    gcc.link(&files, &["-shared", "-Wl,-z,text"]).unwrap().unwrap();
}

#[test]
fn assembly_assembles_to_the_same_code_whatever_the_names() {
    for target in Target::ALL {
        let assemblers: [&[&str]; 2] = match (target.architecture, target.machine.big_endian) {
            (Architecture::X64, _) => {
                [&["x86_64-linux-gnu-as"], &["llvm-mc", "-triple=x86_64", "-filetype=obj"]]
            }
            (_, false) => {
                [&["aarch64-linux-gnu-as"], &["llvm-mc", "-triple=aarch64", "-filetype=obj"]]
            }
            (_, true) => [
                &["aarch64-linux-gnu-as", "-EB"],
                &["llvm-mc", "-triple=aarch64_be", "-filetype=obj"],
            ],
        };
        let check = Ir::new(Backend::new(target));
        for seed in 0..24 {
            let mut case = check.generate(&mut Entropy::from_seed(seed), &Steering::default());
            let names = ["x0", "rax", "sp", "lo12.d"];
            case.module
                .declarations
                .iter_mut()
                .zip(names)
                .for_each(|(declaration, name)| declaration.name = name.into());
            let unit = Compiler::new(target, case.settings.options(false))
                .unwrap()
                .compile_module(&case.module)
                .unwrap();
            let text = unit.assembly().unwrap();
            let object = assembled(assemblers[seed as usize % 2], &text);
            assert_eq!(difference(&unit.object().unwrap(), &object), None, "{seed}\n{text}");
        }
    }
}

#[test]
fn assembly_that_says_other_than_the_object_is_told_from_it() {
    let (gcc, module) = (Gcc::new(&x64::TARGET).unwrap(), parse(NESTED));
    let unit = Compiler::new(&x64::TARGET, HARDENED).unwrap().compile_module(&module).unwrap();
    let (object, text) = (unit.object().unwrap(), unit.assembly().unwrap());
    for (right, wrong, fact) in [
        ("\tnop\n", "\tint3\n", "inner at 0 is"),
        ("\"leaf\"", "\"twig\"", "to twig"),
        (".cfi_offset 6, -16", ".cfi_offset 6, -24", "function 0 unwinds at"),
        ("start + 4", "start + 5", "__patchable_function_entries has"),
        (", 4, 3, 0", ", 4, 1, 0", ".note.gnu.property holds"),
    ] {
        let spoilt = gcc.assemble(&text.replacen(right, wrong, 1)).unwrap().unwrap();
        let found = difference(&object, &spoilt).unwrap_or_default();
        assert!(found.contains(fact), "{right}: {found}");
    }
}

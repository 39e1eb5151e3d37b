//! Runs many cases as one C program.
//!
//! C calls each entry. Every other call under a convention that gcc knows goes to a relay in C,
//! which wipes the argument registers and then calls the real function. So arguments and results
//! cross between our code and gcc's in both directions.

use dissent_core::cc;
use dissent_core::codegen::{Compiler, Unit};
use dissent_core::ir::{Convention, Module, Signature, Trap, Type};
use dissent_core::target::Architecture;

use super::judge::{Run, Runs};
use super::{Backend, Case, Ending, Outcome, Route, listing, tidy};
use crate::Result;
use crate::oracles::backend::gcc::Gcc;
use crate::oracles::backend::{DATA, DATA_BYTES, contents, runtime};

/// The runner of [`Route::Assembly`].
pub const ASSEMBLED: &str = "a program that gcc assembled";
/// The runner of [`Route::C`], and what its C is compiled with.
pub const THROUGH_C: &str = "gcc's code for the emitted C";
const C_FLAGS: &[&str] =
    &["-O2", "-w", "-frounding-math", "-ffp-contract=off", "-fno-math-errno", "-lm"];

const DRIVER: &str = include_str!("driver.c");

/// What the driver writes for each input: a signal's number, two results, and the data.
const RECORD_BYTES: usize = 24 + DATA_BYTES;

pub fn run(
    gcc: &Gcc,
    backend: &Backend,
    compiler: &mut Option<Compiler>,
    cases: &[Case],
) -> Result<Vec<Runs>> {
    // Shrinking can propose an entry that C cannot call.
    if cases.iter().any(|case| case.entry().1.convention == Convention::Pinned) {
        return Ok(cases.iter().map(|_| Ok(Vec::new())).collect());
    }
    let route = cases[0].route;
    let (ending, flags, runner) = match route {
        Route::C => ("i", C_FLAGS, THROUGH_C),
        Route::Assembly => ("o", &["-O0", "-lm"][..], ASSEMBLED),
        _ => ("o", &["-O0", "-lm"][..], "a program that gcc linked"),
    };
    let mut source = "#pragma GCC optimize \"O0\"\n".to_owned();
    source += &format!("#define DATA  {DATA:#x}\n#define DATA_BYTES {DATA_BYTES}\n{DRIVER}");
    if backend.target.architecture == Architecture::X64 {
        let bytes = Vec::from_iter(runtime::CHKSTK_CODE.iter().map(u8::to_string)).join(",");
        source += &format!("asm(\".text\\n.globl __chkstk\\n__chkstk: .byte {bytes}\");\n");
    }
    let (mut built, mut main) = (Vec::new(), String::new());
    for (number, case) in cases.iter().enumerate() {
        let module = with_relays(case, number);
        let object = if route == Route::C {
            Ok(cc::emit(&module, &cc::Dialect::new(Some(backend.target.architecture))).into_bytes())
        } else {
            let unit = backend.compile(compiler, &module, case.settings.options(true));
            match unit {
                Ok(unit) if route == Route::Assembly => assembled(gcc, &unit)?,
                unit => unit.and_then(|unit| unit.object().map_err(|error| error.to_string())),
            }
        };
        if object.is_ok() {
            source += &c_side(case, &module, number);
            main += &format!("  RUN({number});\n");
        }
        built.push(object.map(|bytes| (format!("{number}.{ending}"), bytes)));
    }
    source += &format!("int main(void) {{\n  prepare();\n{main}}}\n");

    let objects = built.iter().flatten().map(|(name, bytes)| (&**name, &**bytes));
    let files = Vec::from_iter([("driver.c", source.as_bytes())].into_iter().chain(objects));
    let output = match gcc.link(&files, flags)? {
        Ok(program) => gcc.run(&program)?.bytes,
        Err(complaint) if cases.len() == 1 => return Ok(vec![Err(complaint)]),
        Err(_) => Vec::new(),
    };
    let mut records = output.as_chunks::<RECORD_BYTES>().0.iter();
    let mut all = Vec::new();
    for (case, built) in cases.iter().zip(built) {
        if built.is_ok() && records.len() < case.inputs.len() && cases.len() > 1 {
            // Some case has spoilt the program, so each of the rest gets one of its own.
            records = [].iter();
            all.extend(run(gcc, backend, compiler, std::slice::from_ref(case))?);
            continue;
        }
        all.push(built.map(|_| {
            let outcome = |input| {
                outcome(case, case.evaluate(input, backend.target.machine, 0), records.next())
            };
            let outcomes = case.inputs.iter().map(outcome).collect();
            vec![Run { runner, outcomes, flags_erratum: None }]
        }));
    }
    Ok(all)
}

/// The object that gcc makes of the printed assembly, which must say what our own object says.
/// So must the printed machine IR.
fn assembled(gcc: &Gcc, unit: &Unit) -> Result<Result<Vec<u8>, String>> {
    if let Some(fault) = listing::fault(unit) {
        return Ok(Err(fault));
    }
    let (text, ours) = match unit.assembly().and_then(|text| Ok((text, unit.object()?))) {
        Ok(both) => both,
        Err(error) => return Ok(Err(error.to_string())),
    };
    let same = |object: Vec<u8>| contents::difference(&ours, &object).map_or(Ok(object), Err);
    Ok(gcc.assemble(&text)?.and_then(same))
}

/// A signal does not tell which of the deliberate traps was raised, so `reference` says that.
fn outcome(
    case: &Case,
    reference: Option<Outcome>,
    record: Option<&[u8; RECORD_BYTES]>,
) -> Outcome {
    let Some(record) = record else {
        return Outcome {
            ending: Ending::Broken("stray fault", "the program died".into()),
            data: [0; DATA_BYTES],
        };
    };
    let word = |index: usize| u64::from_le_bytes(record.as_chunks().0[index]);
    let ending = match (word(0) as i32, reference.map(|reference| reference.ending)) {
        (0, _) => Ending::Returned(
            (1..).zip(&case.entry().1.results).map(|(at, ty)| word(at) & ty.mask()).collect(),
        ),
        (libc::SIGILL | libc::SIGFPE, Some(Ending::Trapped(trap))) if trap != Trap::Memory => {
            Ending::Trapped(trap)
        }
        (libc::SIGSEGV, _) => Ending::Trapped(Trap::Memory),
        (libc::SIGVTALRM, _) => Ending::Broken("hang", String::new()),
        (signal, _) => Ending::Broken("stray fault", format!("signal {signal}")),
    };
    Outcome { ending, data: std::array::from_fn(|at| record[24 + at]) }
}

/// The case's functions under names of our own making, followed by a relay for each.
fn with_relays(case: &Case, number: usize) -> Module {
    let mut module = case.module.clone();
    let count = module.declarations.len() as u32;
    let relayed = Vec::from_iter(
        module.declarations.iter().map(|d| d.signature.convention != Convention::Pinned),
    );
    tidy::each_mention(&mut module, |symbol| {
        symbol.0 += count * u32::from(relayed[symbol.0 as usize])
    });
    for (index, declaration) in module.declarations.iter_mut().enumerate() {
        declaration.name = format!("f{number}_{index}");
    }
    for (index, declaration) in case.module.declarations.iter().enumerate() {
        module.declare(format!("relay{number}_{index}"), declaration.signature.clone());
    }
    module
}

fn list(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// The declarations and relays of a case, its inputs, and a function that calls its entry.
fn c_side(case: &Case, module: &Module, number: usize) -> String {
    let (ours, relays) = module.declarations.split_at(case.module.declarations.len());
    let mut text = String::new();
    for (function, relay) in
        ours.iter().zip(relays).filter(|(f, _)| f.signature.convention != Convention::Pinned)
    {
        let (name, Signature { params, results, convention }) =
            (&function.name, &function.signature);
        let result = match results[..] {
            [] => "void".to_owned(),
            [only] => only.to_string(),
            // Two singles travel in two registers only as AArch64's homogeneous aggregate.
            [Type::F32, Type::F32] => "struct singles".to_owned(),
            _ => format!("struct {{ {} first; _Alignas(8) {} second; }}", results[0], results[1]),
        };
        let abi = if *convention == Convention::Windows { "__attribute__((ms_abi)) " } else { "" };
        let declared = list(params.iter().enumerate().map(|(at, ty)| format!("{ty} a{at}")));
        let passed = list((0..params.len()).map(|at| format!("a{at}")));
        text += &format!("typedef {result} {name}_t;\n{abi}{name}_t {name}({declared});\n");
        text += &format!(
            "{abi}{name}_t {}({declared}) {{ WIPE; return {name}({passed}); }}\n",
            relay.name
        );
    }

    let (entry, signature) = case.entry();
    let args = list(
        signature.params.iter().enumerate().map(|(at, ty)| format!("*(const {ty} *)&args[{at}]")),
    );
    let keep = ["", "KEEP_ONE", "KEEP_TWO"][signature.results.len()];
    text += &format!(
        "static void call{number}(const i64 *args) {{ {keep}({}({args})); }}\n",
        module.name(entry)
    );
    text += &format!("static const struct input inputs{number}[] = {{\n");
    for input in &case.inputs {
        let data = String::from_iter(input.data.iter().map(|byte| format!("\\{byte:o}")));
        text += &format!(
            "  {{\"{data}\", {{{}}}}},\n",
            list(input.args.iter().map(|arg| format!("{arg:#x}")))
        );
    }
    text + "};\n"
}

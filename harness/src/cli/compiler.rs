//! The commands of the code generator.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use dissent_core::cc;
use dissent_core::codegen::{self, Compiler};
use dissent_core::ir::{self, Place};
use dissent_core::target::Target;

use crate::checks::encoder::listing;
use crate::checks::ir::Settings;
use crate::corpus::{read_text, write_whole};
use crate::oracles::backend;
use crate::{Error, Result};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Compiles IR to an ELF object, to assembly or to C
    Compile(Compile),
    /// Prints every opcode over registers, addresses and immediates, as `bytes|assembly`
    Listing(Machine),
}

#[derive(Debug, clap::Args)]
pub struct Machine {
    /// The machine to generate code for
    #[arg(long, ignore_case = true, default_value = Target::host().unwrap_or(Target::ALL[0]).name, value_parser = targets())]
    target: &'static Target,
}

fn targets() -> impl TypedValueParser<Value = &'static Target> {
    PossibleValuesParser::new(Target::ALL.map(|target| target.name))
        .try_map(|name| backend::target(&name))
}

#[derive(Debug, clap::Args)]
pub struct Compile {
    /// The IR to compile
    #[arg(value_name = "FILE.ir")]
    source: PathBuf,
    #[command(flatten)]
    machine: Machine,
    /// What to write
    #[arg(long, value_enum, default_value_t = Emit::Obj)]
    emit: Emit,
    /// Where to write it; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// A relocatable ELF object
    Obj,
    /// Text for GNU as or llvm-mc
    Asm,
    /// Preprocessed C for gcc or clang, to be compiled with -frounding-math -ffp-contract=off
    C,
    /// Machine IR, for reading
    Mir,
}

impl Command {
    pub fn execute(self) -> Result<ExitCode> {
        match self {
            Self::Compile(compile) => compile.execute()?,
            Self::Listing(Machine { target }) => {
                print(
                    String::from_iter(listing(target).iter().map(|line| format!("{line}\n")))
                        .as_bytes(),
                )?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A reader that has seen enough is no error.
fn print(bytes: &[u8]) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::io("standard output")(error))
        }
        _ => Ok(()),
    }
}

impl Compile {
    fn execute(self) -> Result<()> {
        let mut compiler =
            Compiler::new(self.machine.target, self.settings.options(false)).map_err(Error::new)?;
        let (path, text) = (&self.source, read_text(&self.source)?);
        if self
            .output
            .canonicalize()
            .is_ok_and(|output| path.canonicalize().is_ok_and(|source| source == output))
        {
            return Err(Error::new(format!(
                "{}: the output would overwrite the source",
                path.display()
            )));
        }
        let (module, map) = ir::parse_mapped(&text)
            .map_err(|error| Error::at(path, &text, error.span, &error.message))?;
        let unit = compiler.compile_module(&module).map_err(|error| match error {
            codegen::Error::InFunction { symbol, source } => {
                Error::at(path, &text, map.span(symbol, Place::Header), &source.to_string())
            }
            other => Error::new(other),
        })?;
        let bytes = match self.emit {
            Emit::Obj => unit.object(),
            Emit::Asm => unit.assembly().map(String::into_bytes),
            // An option that is not honoured must be an error.
            Emit::C if self.settings.options(false) != codegen::Options::default() => {
                return Err(Error::new(
                    "with `--emit c`, options for the code belong to the C compiler",
                ));
            }
            Emit::C => {
                Ok(cc::emit(&module, &cc::Dialect::new(Some(self.machine.target.architecture)))
                    .into_bytes())
            }
            Emit::Mir => Ok(unit.machine_ir().into_bytes()),
        };
        let bytes = bytes.map_err(Error::new)?;
        if self.output == Path::new("-") {
            print(&bytes)
        } else {
            write_whole(&self.output, &bytes, 0o666)
        }
    }
}

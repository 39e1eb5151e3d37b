//! The x86-64 encoder, beside iced-x86's.

use std::hint::black_box;

use anyhow::{Result, ensure};
use dissent_core::codegen::{Compiler, Options};
use dissent_core::target::x64::{self, X64};
use dissent_core::target::{Area, Isa};
use iced_x86::{Decoder, DecoderOptions, Encoder};

use crate::{best_in_turns, seconds, workloads};

const REPEATS: usize = 50;

/// Both encode the instructions of all the workloads, from their own structures, into a reused buffer.
pub fn beside_iced() -> Result<()> {
    let mut ours = Vec::new();
    for workload in workloads::all()? {
        for inst in Compiler::new(&x64::TARGET, Options::host())?.lower(&workload.function)?.insts {
            let inst = if inst.mem.area == Area::Label { inst.label(64) } else { inst };
            X64::expand(&inst, |&instruction, _| {
                ours.push(instruction);
                Ok(())
            })?;
        }
    }
    let mut bytes = Vec::new();
    ours.iter().try_for_each(|instruction| x64::encode(instruction, &mut bytes))?;
    let (theirs, reference) =
        (Vec::from_iter(Decoder::new(64, &bytes, DecoderOptions::NONE)), bytes.clone());
    ensure!(theirs.len() == ours.len(), "iced-x86 reads another number of instructions");

    let mut encode_ours = || {
        bytes.clear();
        black_box(&ours).iter().try_for_each(|instruction| x64::encode(instruction, &mut bytes))
    };
    let (mut encoder, mut buffer) = (Encoder::new(64), Vec::new());
    let mut encode_theirs = || {
        buffer.clear();
        encoder.set_buffer(std::mem::take(&mut buffer));
        black_box(&theirs)
            .iter()
            .try_for_each(|instruction| encoder.encode(instruction, instruction.ip()).map(drop))?;
        buffer = encoder.take_buffer();
        anyhow::Ok(())
    };
    let times = best_in_turns([
        &mut || seconds(|| (0..REPEATS).try_for_each(|_| encode_ours())),
        &mut || seconds(|| (0..REPEATS).try_for_each(|_| encode_theirs())),
    ])?;
    ensure!(bytes == reference && buffer == reference, "the encoders give different bytes");
    let [ours, theirs] = times.map(|time| time * 1e9 / (REPEATS * ours.len()) as f64);
    println!(
        "\nEncoding x86-64: {ours:.2} ns an instruction, and {theirs:.2} for iced-x86: {:.2} times as fast.",
        theirs / ours
    );
    Ok(())
}

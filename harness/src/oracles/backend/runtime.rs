//! What compiled code expects to find around it, at the start of the code area.

use dissent_core::codegen::{self, Image, Unit};
use dissent_core::ir::Symbol;
use dissent_core::target::{Architecture, Target};

use super::{CODE, CODE_BYTES};

/// The return address of the outermost call.
pub const RETURN: u64 = CODE;
/// `__stack_chk_fail`.
pub const CHECK_FAILED: u64 = CODE + 16;
/// `__stack_chk_guard`. Under Unicorn, x86-64's thread pointer is set to find it too.
pub const GUARD: u64 = CODE + 40;
/// The value there, which reads alike in both byte orders.
pub const SECRET: u64 = 0x5ec2_e7a1_a1e7_c25e;
/// Where compiled code starts.
pub const IMAGE: u64 = CODE + 256;

/// `__chkstk`.
pub const CHKSTK: u64 = CODE + 64;
const FMA: u64 = CODE + 128;
const FMAF: u64 = CODE + 144;

/// Touches each page of the `rax` bytes beneath its caller's stack pointer, using r10 and r11.
#[rustfmt::skip]
pub const CHKSTK_CODE: &[u8] = &[
    0x4c, 0x8d, 0x54, 0x24, 0x08,             //    lea 8(%rsp), %r10
    0x49, 0x89, 0xc3,                         //    mov %rax, %r11
    0x49, 0x81, 0xfb, 0x00, 0x10, 0x00, 0x00, // 1: cmp $4096, %r11
    0x76, 0x13,                               //    jbe 2f
    0x49, 0x81, 0xea, 0x00, 0x10, 0x00, 0x00, //    sub $4096, %r10
    0x41, 0x84, 0x02,                         //    test %al, (%r10)
    0x49, 0x81, 0xeb, 0x00, 0x10, 0x00, 0x00, //    sub $4096, %r11
    0xeb, 0xe4,                               //    jmp 1b
    0x4d, 0x29, 0xda,                         // 2: sub %r11, %r10
    0x41, 0x84, 0x02,                         //    test %al, (%r10)
    0xc3,                                     //    ret
];

/// `vfmadd231s %xmm1, %xmm0, %xmm2`, `movaps %xmm2, %xmm0` and `ret`.
const fn fma_code(double: bool) -> [u8; 9] {
    [0xc4, 0xe2, 0x79 | (double as u8) << 7, 0xb9, 0xd1, 0x0f, 0x28, 0xc2, 0xc3]
}

/// Four bytes that start with an illegal instruction.
pub fn illegal(target: &Target) -> [u8; 4] {
    match target.architecture {
        Architecture::X64 => [0x0f, 0x0b, 0x0f, 0x0b],
        Architecture::A64 => [0; 4],
    }
}

/// The bytes from [`CODE`] to [`IMAGE`].
pub fn prelude(target: &Target) -> Vec<u8> {
    let mut bytes = illegal(target).repeat((IMAGE - CODE) as usize / 4);
    let mut place = |address: u64, part: &[u8]| {
        bytes[(address - CODE) as usize..][..part.len()].copy_from_slice(part);
    };
    place(GUARD, &SECRET.to_le_bytes());
    place(CHKSTK, CHKSTK_CODE);
    place(FMA, &fma_code(true));
    place(FMAF, &fma_code(false));
    bytes
}

fn provided(name: &str) -> Option<u64> {
    match name {
        "__stack_chk_fail" => Some(CHECK_FAILED),
        "__stack_chk_guard" => Some(GUARD),
        "__chkstk" => Some(CHKSTK),
        "fma" => Some(FMA),
        "fmaf" => Some(FMAF),
        _ => None,
    }
}

/// Links `unit` at [`IMAGE`], and gives it with all the bytes from [`CODE`] on.
pub fn link(unit: &Unit) -> Result<(Image, Vec<u8>), codegen::Error> {
    with_prelude(unit, unit.link(IMAGE, provided)?)
}

/// The same, but linked as if every callee lay just out of a direct call's reach. Code depends on its
/// own place only through symbols, so it still runs at [`IMAGE`].
pub fn link_far(unit: &Unit) -> Result<(Image, Vec<u8>), codegen::Error> {
    let mut image = unit.link(IMAGE, provided)?;
    let reach = if unit.target.architecture == Architecture::X64 { 1 << 31 } else { 1 << 27 };
    // Under a symbol that no call names, the linker takes all callees for somebody else's.
    let nameless = Symbol(unit.module.declarations.len() as u32);
    let functions =
        Vec::from_iter(unit.functions.iter().map(|function| (nameless, &function.code)));
    let resolve = |symbol| {
        let address = image.address(symbol).or_else(|| provided(unit.module.name(symbol)));
        Ok(address.unwrap_or_default())
    };
    let base = IMAGE + reach + CODE_BYTES as u64;
    image.bytes = codegen::link(&unit.target, &functions, base, resolve)?.bytes;
    with_prelude(unit, image)
}

fn with_prelude(unit: &Unit, image: Image) -> Result<(Image, Vec<u8>), codegen::Error> {
    let mut bytes = prelude(&unit.target);
    bytes.extend(&image.bytes);
    if bytes.len() > CODE_BYTES {
        return Err(codegen::Error::Output(
            "the code is longer than the 4 MiB that can be run".into(),
        ));
    }
    Ok((image, bytes))
}

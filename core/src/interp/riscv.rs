//! What RISC-V's two forms of instruction promise the dispatchers.

use super::{Fetcher, Handler, Interpret, Step};
use crate::guest::Trap;
use crate::guest::riscv::{Fused, Hart, Rv};

// SAFETY: sizes come from the constant opcode table, decoding checks them against the bytes, the
// sentinel's meaning is a trap, and the handlers are listed in the order of that same table.
unsafe impl<const XLEN: u32> Interpret for Rv<XLEN> {
    type Hart = Hart;

    fn hart(isa: Self::Isa) -> Self::Hart {
        Self::Hart::new(isa.with_width(Self::WIDTH))
    }

    #[inline(always)]
    fn interpret<F: Fetcher<Self>>(&self, step: &mut Step<Self, F, false>) -> Result<(), Trap> {
        self.0.execute(step)
    }

    #[inline(always)]
    fn handler<F: Fetcher<Self>>(&self) -> Handler<Self, F> {
        self.threaded_handler()
    }
}

// SAFETY: as for `Rv`, and a pair's handler starts with the opcode of the instruction itself.
unsafe impl<const XLEN: u32> Interpret for Fused<XLEN> {
    type Hart = Hart;

    fn hart(isa: Self::Isa) -> Hart {
        Rv::<XLEN>::hart(isa)
    }

    #[inline(always)]
    fn interpret<F: Fetcher<Self>>(&self, step: &mut Step<Self, F, false>) -> Result<(), Trap> {
        self.unpack().execute(step)
    }

    #[inline(always)]
    fn handler<F: Fetcher<Self>>(&self) -> Handler<Self, F> {
        let (handlers, code) = self.handlers::<F>();
        // SAFETY: the code is private, and only ever built from positions in those same lists.
        unsafe { *handlers.get_unchecked(code) }
    }
}

//! Decides where everything in a frame lies.

use crate::codegen::allocate::Body;
use crate::codegen::{Error, Options};
use crate::target::{Abi, RegClass, RegSet, Target};

/// The largest frame. Every target here addresses 2 GiB, and stack arguments take a little of that.
pub const MAX_FRAME_BYTES: u64 = (1 << 31) - (1 << 16);

/// What the stack pointer is a multiple of at calls.
pub const STACK_ALIGN: u32 = 16;

/// The return address and the caller's frame pointer.
pub const RECORD_BYTES: u32 = 16;

/// The most probes that are written out rather than made by a loop.
const MAX_UNROLLED_PROBES: u32 = 4;

/// What selection found that a function needs from its frame.
#[derive(Debug)]
pub struct Needs {
    pub abi: &'static Abi,
    pub locals: u64,
    pub outgoing: u32,
    pub calls: bool,
    /// Whether the stack pointer moves by amounts that are known only at run time.
    pub dynamic: bool,
    /// What its calls overwrite.
    pub clobbered: RegSet,
}

impl Needs {
    pub fn new(abi: &'static Abi) -> Self {
        Self {
            abi,
            locals: 0,
            outgoing: 0,
            calls: false,
            dynamic: false,
            clobbered: RegSet::default(),
        }
    }

    pub fn note_call(&mut self, stack_bytes: u32, clobbered: RegSet) {
        self.calls = true;
        self.outgoing = self.outgoing.max(stack_bytes.next_multiple_of(STACK_ALIGN));
        self.clobbered = self.clobbered.union(clobbered);
    }

    /// A probe loop needs it for unwinding, and whether there is one is known only after allocation.
    pub fn reserves_frame_pointer(&self, options: &Options) -> bool {
        self.dynamic || options.frame_pointer || options.stack_clash_protection
    }
}

/// How the pages of the fixed part of a frame are touched.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Probing {
    #[default]
    Off,
    Unrolled,
    Looped,
    /// By `__chkstk`, which takes the size in this register.
    Routine(u8),
}

/// A frame's shape. Distances count down from the caller's stack pointer before its call.
#[derive(Debug, Clone, Copy, Default)]
pub struct FrameLayout {
    /// Whether the frame pointer is saved and set.
    pub record: bool,
    /// Whether the stack pointer moves at run time.
    pub dynamic: bool,
    /// The other registers that are saved.
    pub saved: RegSet,
    /// The distance to the end of the pushes.
    pub pushes: u32,
    /// The distance to the end of all saves.
    pub saves: u32,
    /// The distance to the canary.
    pub canary: u32,
    /// The distance to the first byte of the locals.
    pub locals: u32,
    /// The distance to the first byte of the spills.
    pub spills: u32,
    /// The distance to the stack pointer after the prologue. The red zone may lie beyond it.
    pub depth: u32,
    /// The bytes of outgoing arguments.
    pub outgoing: u32,
    pub(super) probing: Probing,
}

impl FrameLayout {
    pub(super) fn plan(
        body: &Body,
        needs: &Needs,
        target: &Target,
        options: &Options,
    ) -> Result<Self, Error> {
        let (abi, registers) = (needs.abi, &target.registers);
        let saved = body.touched.union(needs.clobbered).intersection(abi.preserved);
        let probe =
            target.frame.probe.filter(|_| options.stack_clash_protection || abi.chkstk.is_some());
        let aligned = |bytes: u64| bytes.next_multiple_of(STACK_ALIGN.into());
        let canary_bytes = if options.stack_protector { 8 } else { 0 };
        let contents = canary_bytes
            + aligned(needs.locals)
            + aligned(body.spill_bytes)
            + u64::from(needs.outgoing);
        let probing = match (probe, abi.chkstk) {
            (None, _) => Probing::Off,
            (Some(probe), Some(register)) if aligned(contents) >= probe.interval.into() => {
                Probing::Routine(register)
            }
            (Some(probe), _) if contents > (MAX_UNROLLED_PROBES * probe.interval).into() => {
                Probing::Looped
            }
            _ => Probing::Unrolled,
        };
        // Where a call pushes nothing, pushing the record is also the touch that probes count from.
        let record = needs.dynamic
            || options.frame_pointer
            || probing == Probing::Looped
            || registers.link.is_some() && (needs.calls || probe.is_some() && contents > 0);
        let saved = if record { saved.without(RegSet::of(&[registers.fp], &[])) } else { saved };

        let [ints, floats] = saved.0.map(u32::count_ones);
        let pushed = if target.frame.pair.is_some() { ints.next_multiple_of(2) } else { ints };
        let pushes =
            8 * pushed + if record { RECORD_BYTES } else { registers.return_address_bytes() };
        let float_bytes =
            floats * target.frame.moves(RegClass::Float).map_or(0, |moves| moves.bytes);
        let realigns = floats > 0 || matches!(probing, Probing::Routine(_));
        let saves =
            if realigns { (pushes + float_bytes).next_multiple_of(STACK_ALIGN) } else { pushes };

        let canary = u64::from(saves) + canary_bytes;
        let locals = aligned(canary + needs.locals);
        let spills = aligned(locals + body.spill_bytes);
        let end = spills + u64::from(needs.outgoing);
        if end > MAX_FRAME_BYTES {
            return Err(Error::FrameTooLarge(end));
        }
        let fits_beneath =
            contents == 0 || probe.is_none() && end - u64::from(saves) <= abi.red_zone.into();
        Ok(Self {
            record,
            dynamic: needs.dynamic,
            saved,
            pushes,
            saves,
            canary: canary as u32,
            locals: locals as u32,
            spills: spills as u32,
            depth: if fits_beneath && !needs.calls && !needs.dynamic { saves } else { end as u32 },
            outgoing: needs.outgoing,
            probing,
        })
    }
}

//! The description of a frame.

use dissent_core::ir::Convention;
use dissent_core::target::Target;
use serde::{Deserialize, Serialize};

use crate::checks::ir::Settings;
use crate::entropy::Entropy;

/// The most locals, and the most run-time allocations.
pub const MAX_AREAS: usize = 4;
/// The most bytes that one input may need.
const MAX_BYTES: u64 = 100 << 20;

/// Which bytes of an area are written early and read back late.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Touch {
    /// None, so that only probes reach its pages.
    #[default]
    None,
    /// The first.
    Low,
    /// The first and the last.
    Both,
}

/// A local, or a run-time allocation whose size comes from the input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Area {
    /// Its bytes. An allocation has the input's besides.
    pub size: u64,
    /// Its alignment.
    pub align: u32,
    /// What is written to it.
    pub touch: Touch,
}

/// How the function ends when its input says to take the second way out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Leaving {
    /// With a return of its own.
    #[default]
    Return,
    /// With a computed jump to such a return.
    Goto,
    /// With a tail call.
    TailCall,
}

/// One run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Input {
    /// What is added to the size of each allocation.
    pub extra: u64,
    /// How many more times the allocations are made.
    pub repeats: u8,
    /// Moves the caller's stack pointer by 16 times this.
    pub shift: u8,
    /// Whether the function takes its second way out.
    pub second_exit: bool,
    /// Whether the canary is overwritten while the function runs.
    pub smash: bool,
}

/// A function's frame and what it does there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Case {
    /// Its convention, and its callee's: `c`, `windows` or `pinned`.
    #[serde(with = "conventions")]
    pub conventions: Conventions,
    /// The integers that it keeps alive throughout, in saved registers and spills.
    pub live_ints: u8,
    /// Likewise the floats.
    pub live_floats: u8,
    /// Its arguments beyond the four that steer it.
    pub incoming: u8,
    /// The arguments of the call that it makes, if it makes one.
    pub outgoing: Option<u8>,
    /// The size of that callee's local.
    pub callee_local: u64,
    /// Whether calls go by address.
    pub indirect: bool,
    /// Its second way out.
    pub leaving: Leaving,
    /// How it is compiled.
    pub options: Settings,
    /// Its locals.
    pub locals: Vec<Area>,
    /// Its run-time allocations.
    pub allocations: Vec<Area>,
    /// Its runs.
    pub inputs: Vec<Input>,
}

/// A function's convention and its callee's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Conventions(pub [Convention; 2]);

impl Default for Conventions {
    fn default() -> Self {
        Self([Convention::C; 2])
    }
}

mod conventions {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Convention, Conventions};

    pub fn serialize<S: Serializer>(conventions: &Conventions, to: S) -> Result<S::Ok, S::Error> {
        conventions.0.map(Convention::name).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Conventions, D::Error> {
        let parse = |name: String| {
            Convention::from_name(&name)
                .ok_or_else(|| Error::custom(format!("`{name}` is no convention")))
        };
        let [own, callee] = <[String; 2]>::deserialize(from)?.map(parse);
        Ok(Conventions([own?, callee?]))
    }
}

/// A size near the limit of some field or of a page.
fn size(entropy: &mut Entropy) -> u64 {
    let centres = [0, 128, 256, 1024, 4096, 8192, 16384, 32768, 1 << 16, 1 << 24];
    let centre = centres[entropy.weighted(&[20, 6, 14, 4, 20, 5, 5, 12, 3, 2])];
    let spread = entropy.pick(&[0, 1, 16, 64, 300]);
    (centre + entropy.between(-spread, spread)).unsigned_abs()
}

impl Case {
    pub(super) fn generate(entropy: &mut Entropy, target: &Target, max_inputs: u64) -> Self {
        let areas = |entropy: &mut Entropy, weights: &[u32], fixed: bool| {
            let area = |entropy: &mut Entropy| Area {
                size: if fixed || entropy.one_in(4) { size(entropy) } else { 0 },
                align: 1
                    << if entropy.one_in(4) {
                        entropy.between(5, 16)
                    } else {
                        entropy.between(0, 4)
                    },
                touch: entropy.pick(&[Touch::None, Touch::Low, Touch::Both]),
            };
            Vec::from_iter((0..entropy.weighted(weights)).map(|_| area(entropy)))
        };
        let convention = |entropy: &mut Entropy| {
            let picked = Convention::ALL[entropy.weighted(&[3, 2, 1])];
            if target.abi(picked).is_some() { picked } else { Convention::C }
        };
        let own = convention(entropy);
        let count = |entropy: &mut Entropy| entropy.pick(&[0, 0, 1, 2, 3, 5, 9, 16, 34]);
        let mut case = Self {
            conventions: Conventions([
                own,
                if entropy.one_in(3) { convention(entropy) } else { own },
            ]),
            live_ints: count(entropy),
            live_floats: count(entropy),
            incoming: count(entropy) / 2,
            outgoing: (!entropy.one_in(3))
                .then(|| entropy.pick(&[0, 1, 4, 5, 6, 7, 8, 9, 10, 13, 27, 40])),
            callee_local: if entropy.one_in(2) { 0 } else { size(entropy) % (1 << 15) },
            indirect: entropy.one_in(3),
            leaving: entropy.pick(&[Leaving::Return, Leaving::Goto, Leaving::TailCall]),
            options: Settings::generate(entropy, target, 2),
            locals: areas(entropy, &[2, 5, 3, 1, 1], true),
            allocations: areas(entropy, &[6, 3, 1], false),
            inputs: Vec::new(),
        };
        for index in 0..max_inputs.min(4) {
            let extra = if case.allocations.is_empty() { 0 } else { size(entropy) };
            let repeats =
                if extra < 2048 && entropy.one_in(3) { entropy.pick(&[1, 7, 40]) } else { 0 };
            let smash = case.options.stack_protector && index >= 2;
            case.inputs.push(Input {
                extra,
                repeats,
                shift: entropy.bits() as u8,
                second_exit: index % 2 == 1,
                smash,
            });
        }
        while case.validate(target).is_err() {
            case.locals.iter_mut().chain(&mut case.allocations).for_each(|area| area.size /= 2);
        }
        case
    }

    /// Whether the case can be run.
    pub(super) fn validate(&self, target: &Target) -> Result<(), String> {
        let areas = || self.locals.iter().chain(&self.allocations);
        let bytes = |input: &Input| {
            let room = |area: &Area| u128::from(area.size) + u128::from(area.align);
            let round: u128 =
                self.allocations.iter().map(|area| room(area) + u128::from(input.extra)).sum();
            self.locals.iter().map(room).sum::<u128>()
                + round * (u128::from(input.repeats) + 1)
                + u128::from(self.callee_local)
        };
        let rules = [
            (!self.inputs.is_empty(), "a frame needs an input"),
            (
                self.locals.len().max(self.allocations.len()) <= MAX_AREAS,
                "a frame has at most four locals and four allocations",
            ),
            (areas().all(|area| area.align.is_power_of_two()), "an alignment is a power of two"),
            (
                self.inputs.iter().all(|input| bytes(input) <= MAX_BYTES.into()),
                "a run may take at most 100 MiB of stack",
            ),
            (self.incoming <= 50, "a function takes at most 50 more arguments"),
            (
                self.conventions.0.iter().all(|&convention| target.abi(convention).is_some()),
                "the target lacks a convention",
            ),
            (
                self.options.stack_protector || self.inputs.iter().all(|input| !input.smash),
                "only a stack protector's canary can be smashed",
            ),
        ];
        rules.into_iter().find(|rule| !rule.0).map_or(Ok(()), |rule| Err(rule.1.to_owned()))
    }

    /// Cases that are one step simpler.
    pub(super) fn simpler(&self) -> Vec<Self> {
        let mut all = Vec::new();
        let mut propose = |edit: &dyn Fn(&mut Self)| {
            let mut candidate = self.clone();
            edit(&mut candidate);
            candidate
                .inputs
                .iter_mut()
                .for_each(|input| input.smash &= candidate.options.stack_protector);
            all.extend((candidate != *self).then_some(candidate));
        };
        let lists: [fn(&mut Self) -> &mut Vec<Area>; 2] =
            [|case| &mut case.locals, |case| &mut case.allocations];
        for list in lists {
            for index in 0..list(&mut self.clone()).len() {
                propose(&|case| _ = list(case).remove(index));
                propose(&|case| list(case)[index].size /= 2);
                propose(&|case| list(case)[index].align = list(case)[index].align.div_ceil(2));
                propose(&|case| list(case)[index].touch = Touch::None);
            }
        }
        Settings::SIMPLIFICATIONS
            .iter()
            .for_each(|simplify| propose(&|case| simplify(&mut case.options)));
        let edits: [fn(&mut Self); 13] = [
            |case| case.conventions = Conventions::default(),
            |case| case.live_ints /= 2,
            |case| case.live_floats /= 2,
            |case| case.incoming = 0,
            |case| case.outgoing = None,
            |case| case.outgoing = case.outgoing.map(|count| count.saturating_sub(1)),
            |case| case.callee_local = 0,
            |case| case.indirect = false,
            |case| case.leaving = Leaving::Return,
            |case| case.inputs[0].extra /= 2,
            |case| case.inputs[0].repeats /= 2,
            |case| case.inputs[0].shift = 0,
            |case| case.inputs[0].second_exit = false,
        ];
        edits.iter().for_each(|edit| propose(edit));
        all
    }
}

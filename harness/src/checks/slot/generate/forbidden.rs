//! Spoils a valid program with one thing that no slot may hold.

use dissent_core::ir::{
    Block, Builder, Callee, Container, Field, Local, LocalContainer, LocalData, Mode, Op,
    Signature, SlotOp, Type, Widest,
};

use super::{Program, WIDE};
use crate::checks::slot::case::{TOO_WIDE, entry};

const NO_FUNCTIONS: &str = "never hold a function reference";

impl Program<'_, '_> {
    /// Names a forbidden type in one of the places where a type argument can stand, or puts a
    /// function's address in a slot. It gives words of the reason that must be given.
    pub fn plant_forbidden_type(&mut self, widest: Widest) -> String {
        let large_mode = self.module.generics.large_mode;
        let is_too_wide = large_mode && widest == Widest::Bits64;
        let is_function = !is_too_wide && (large_mode || self.entropy.one_in(4));
        let wide = if is_too_wide { &[Type::I128, Type::U128] } else { WIDE };
        let ty = if is_function { Type::FuncRef } else { self.entropy.pick(wide) };
        let site = self.entropy.below(7 + usize::from(is_function));
        let mut container = self.any_container(&[if site == 7 { Type::Ptr } else { ty }]);
        if site < 7 && self.entropy.one_in(4) {
            container = self.any_container(&[Type::Ref(container)]);
        }
        let (reference, main) = (Type::Ref(container), entry(&self.module));
        let params = if site == 1 { vec![reference] } else { vec![Type::Ptr] };
        let mut b = Builder::new(Signature::new(&params, &[]));
        let pointer = b.param(Block::ENTRY, 0);
        match site {
            0 => self.module.generics.records[0]
                .fields
                .push(Field { name: "z".into(), ty: reference }),
            1 => {}
            2 => {
                b.function.locals.push(LocalData { size: 0, align: 1 });
                b.function.containers.insert(Local(0), LocalContainer { container, large: false });
            }
            3 => _ = b.slot(reference, SlotOp::Refer(pointer, Mode::Least)),
            4 => _ = b.slot(Type::Usize, SlotOp::SizeOf(container, Mode::Least)),
            5 => _ = b.load(reference, pointer, 0),
            6 => {
                let (callee, signature) =
                    (self.module.declarations.len(), Signature::new(&[], &[]));
                let symbol = self.module.declare("unused", signature.clone());
                self.module.declarations[callee].type_params = vec!["T".into()];
                let args = self.container(Container::SLOT, &[ty]).args;
                b.call(Callee::Generic(symbol, args), &signature, &[]);
            }
            _ => {
                let slot = Type::Ref(self.container(Container::SLOT, &[Type::Ptr]));
                let slot = b.slot(slot, SlotOp::Refer(pointer, Mode::Least));
                let address = b.push(Type::Ptr, Op::SymbolAddr(main));
                b.slot(Type::I8, SlotOp::Set(slot, 0, address));
            }
        }
        b.ret(&[]);
        let symbol = self.module.declare("spoilt", b.function.signature.clone());
        self.module.define(symbol, b.finish());
        if is_function {
            NO_FUNCTIONS.into()
        } else if is_too_wide {
            TOO_WIDE.into()
        } else {
            format!("cannot hold {ty} without large mode")
        }
    }
}

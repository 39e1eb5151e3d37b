//! Appends machine instructions.

use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos};

use super::{Address, Selector, VReg};
use crate::codegen::allocate::physical;
use crate::codegen::mir::{Bundle, End, Span};
use crate::ir::{Trap, Value};
use crate::target::{Constraint, Inst, Opcode, Role};

impl Selector<'_> {
    pub(super) fn last_bundle(&mut self) -> &mut Bundle {
        self.mir.bundles.last_mut().expect("a bundle has been started")
    }

    #[inline]
    pub(super) fn start_bundle(&mut self) {
        let empty = |length| Span::new(length, length);
        let (insts, operands) = (empty(self.mir.insts.len()), empty(self.mir.operands.len()));
        self.mir.bundles.push(Bundle { insts, operands, clobbers: 0, end: End::No });
    }

    /// Adds an instruction to the last bundle, with operands that no form describes.
    #[inline]
    pub(super) fn attach_raw(&mut self, inst: Inst, operands: impl IntoIterator<Item = Operand>) {
        self.mir.insts.push(inst);
        self.mir.operands.extend(operands);
        let ends = (self.mir.insts.len() as u32, self.mir.operands.len() as u32);
        let bundle = self.last_bundle();
        (bundle.insts.end, bundle.operands.end) = ends;
    }

    /// Adds an instruction to the last bundle, with a register for each operand of its form.
    #[inline]
    pub fn attach(&mut self, inst: impl Into<Inst>, regs: &[VReg]) {
        self.attach_form(inst.into(), regs);
    }

    fn attach_form(&mut self, inst: Inst, regs: &[VReg]) {
        let form = self.target.family(inst.opcode).operands;
        debug_assert_eq!(form.len(), regs.len(), "{}", self.target.opcode_name(inst.opcode));
        let before = self.last_bundle().operands.range().len();
        let operands = form.iter().zip(regs).map(|(desc, &vreg)| {
            let constraint = match desc.constraint {
                Constraint::Any => OperandConstraint::Reg,
                Constraint::Reuse(at) => OperandConstraint::Reuse(before + usize::from(at)),
                Constraint::Fixed(number) => {
                    OperandConstraint::FixedReg(physical(desc.class, number))
                }
            };
            let (kind, position) = match desc.role {
                Role::Def => (OperandKind::Def, OperandPos::Late),
                Role::EarlyDef => (OperandKind::Def, OperandPos::Early),
                Role::Use => (OperandKind::Use, OperandPos::Early),
            };
            Operand::new(vreg, constraint, kind, position)
        });
        self.attach_raw(inst, operands);
    }

    /// Starts a bundle with an instruction.
    #[inline]
    pub fn emit(&mut self, inst: impl Into<Inst>, regs: &[VReg]) {
        self.start_bundle();
        self.attach(inst, regs);
    }

    /// Like [`Self::emit`], with the address's registers after the form's.
    pub fn emit_at(&mut self, inst: impl Into<Inst>, regs: &[VReg], address: Address) {
        self.emit(inst.into().mem(address.mem), regs);
        self.mir.operands.extend(address.registers.into_iter().flatten().map(Operand::reg_use));
        self.last_bundle().operands.end = self.mir.operands.len() as u32;
    }

    /// Emits an instruction that writes `value` from registers.
    #[inline]
    pub fn finish(&mut self, inst: impl Into<Inst>, value: Value, sources: &[VReg]) {
        let (inst, mut regs) = (inst.into(), operands(self.def(value), sources));
        if self.target.family(inst.opcode).operands[0].constraint == Constraint::Reuse(1) {
            regs[1] = self.overwritten(regs[1], regs[0]);
        }
        self.emit(inst, &regs[..=sources.len()]);
    }

    /// Emits an instruction that writes a new register.
    pub fn temporary(&mut self, inst: impl Into<Inst>, sources: &[VReg]) -> VReg {
        let inst = inst.into();
        let result = self.fresh(self.target.family(inst.opcode).operands[0].class);
        self.emit(inst, &operands(result, sources)[..=sources.len()]);
        result
    }

    /// Emits an instruction that writes `value` from other values.
    #[inline]
    pub fn compute<const N: usize>(
        &mut self,
        inst: impl Into<Inst>,
        value: Value,
        sources: [Value; N],
    ) {
        let sources = sources.map(|source| self.reg(source));
        self.finish(inst, value, &sources);
    }

    /// Like [`Self::compute`], with an address.
    pub fn compute_at<const N: usize>(
        &mut self,
        opcode: Opcode,
        value: Value,
        sources: [Value; N],
        address: Address,
    ) {
        let sources = sources.map(|source| self.reg(source));
        let regs = operands(self.def(value), &sources);
        self.emit_at(opcode, &regs[..=N], address);
    }

    /// Emits an instruction that writes no register.
    #[inline]
    pub fn consume<const N: usize>(&mut self, inst: impl Into<Inst>, sources: [Value; N]) {
        let sources = sources.map(|source| self.reg(source));
        self.emit(inst, &sources);
    }

    pub fn load(&mut self, value: Value, address: Address) {
        let opcode = self.target.control.load[self.class(value) as usize];
        self.compute_at(opcode.at(self.width(value)), value, [], address);
    }

    pub fn store(&mut self, value: Value, address: Address) {
        let (opcode, source) =
            (self.target.control.store[self.class(value) as usize], self.reg(value));
        self.emit_at(opcode.at(self.width(value)), &[source], address);
    }

    /// Adds code after the blocks, and gives its label.
    pub(super) fn stub(&mut self, insts: &[Inst]) -> u32 {
        self.mir.stubs.push(Opcode::LABEL.label(self.mir.labels));
        self.mir.stubs.extend(insts);
        self.mir.labels += 1;
        self.mir.labels - 1
    }

    /// The label of an instruction that raises `trap`.
    pub fn trap_label(&mut self, trap: Trap) -> u32 {
        self.trap_labels.get(&trap).copied().unwrap_or_else(|| {
            let label = self.stub(&[self.target.control.trap.imm(trap.to_immediate())]);
            *self.trap_labels.entry(trap).or_insert(label)
        })
    }
}

#[inline]
fn operands(result: VReg, sources: &[VReg]) -> [VReg; 4] {
    let mut regs = [result; 4];
    regs[1..=sources.len()].copy_from_slice(sources);
    regs
}

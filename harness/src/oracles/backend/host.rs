//! Runs code on this machine's processor, in a child process that shares some memory with us.
//!
//! The child lives in a signal handler. Every run ends in a signal, whose context is the final
//! state; the handler then writes the next start state into that context, and returns into it.

use std::ffi::{c_int, c_void};
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;
use std::time::Duration;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::{
    CODE, CODE_BYTES, DATA, DATA_PAGE, Exit, PAGE, Processor, STACK_BYTES, STACK_END, State,
};
use crate::check::Tally;
use crate::{Error, Result};

/// The most states in one request.
const BATCH: usize = 64;
/// A run that sees two ticks of this many microseconds of its own CPU time has hung.
const TICK: i64 = 20_000;
/// The child's view of the [`Mailbox`], and its stack for signals.
const MAILBOX: u64 = 0x7000_0000;
const SIGNAL_STACK: u64 = 0x7100_0000;
const SIGNAL_STACK_BYTES: usize = 1 << 20;
/// The child's end of the socket.
const SOCKET: c_int = 0;

#[repr(C)]
struct Mailbox {
    states: [State; BATCH],
    count: usize,
    /// The state that is running, or `count` if none is.
    current: usize,
    ticks: u32,
}

/// The shared file: the code, which the child cannot write, and then the mailbox.
#[repr(C)]
struct Shared {
    code: [u8; CODE_BYTES],
    mailbox: Mailbox,
}

pub struct Host {
    file: OwnedFd,
    shared: *mut Shared,
    child: Option<Child>,
}

struct Child {
    pid: Pid,
    socket: UnixStream,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot run code on the host: {error}"))
}

impl Host {
    pub fn new() -> Result<Self> {
        let file = memfd_create("generated-code", MemfdFlags::CLOEXEC).map_err(failed)?;
        ftruncate(&file, size_of::<Shared>() as u64).map_err(failed)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks addresses that nothing else uses.
        let shared =
            unsafe { mmap(null_mut(), size_of::<Shared>(), access, MapFlags::SHARED, &file, 0) };
        Ok(Self { shared: shared.map_err(failed)?.cast(), file, child: None })
    }

    fn shared(&mut self) -> &mut Shared {
        // SAFETY: zeros are a valid `Shared`. The child touches it only between a request and its
        // answer or its death, when no such borrow is alive.
        unsafe { &mut *self.shared }
    }

    fn spawn(&mut self) -> Result<Child> {
        let (mut socket, theirs) = UnixStream::pair().map_err(failed)?;
        socket.set_read_timeout(Some(Duration::from_secs(20))).map_err(failed)?;
        let mailbox = &mut self.shared().mailbox;
        (mailbox.count, mailbox.current) = (0, 0);
        // SAFETY: the child makes only system calls, and never returns to code that locks or allocates.
        let pid = unsafe {
            let pid = libc::fork();
            if pid == 0 {
                let _ = serve(&self.file, theirs.as_raw_fd());
                libc::_exit(1);
            }
            pid
        };
        let pid =
            Pid::from_raw(pid.max(0)).ok_or_else(|| failed(std::io::Error::last_os_error()))?;
        drop(theirs);
        let ready = socket.read_exact(&mut [0]);
        let child = Child { pid, socket };
        ready.map(|()| child).map_err(failed)
    }

    fn run_batch(&mut self, states: &mut [State]) -> Result<()> {
        let mut child = self.child.take().map_or_else(|| self.spawn(), Ok)?;
        let mailbox = &mut self.shared().mailbox;
        mailbox.states[..states.len()].copy_from_slice(states);
        mailbox.count = states.len();
        if child.socket.write_all(&[0]).and_then(|()| child.socket.read_exact(&mut [0])).is_ok() {
            self.child = Some(child);
            states.copy_from_slice(&self.shared().mailbox.states[..states.len()]);
        } else {
            // The code has killed the child, by a stray system call or by wrecking the handler.
            drop(child);
            let current = self.shared().mailbox.current.min(states.len() - 1);
            states[current].exit = Exit::Fault;
        }
        Ok(())
    }
}

impl Processor for Host {
    fn name(&self) -> &'static str {
        "the host"
    }

    fn run(&mut self, code: &[u8], states: &mut [State], _: &mut Tally) -> Result<()> {
        self.shared().code[..code.len()].copy_from_slice(code);
        states.chunks_mut(BATCH).try_for_each(|states| self.run_batch(states))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        kill_process(self.pid, Signal::KILL).ok();
        waitpid(Some(self.pid), WaitOptions::empty()).ok();
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made.
        unsafe { munmap(self.shared.cast(), size_of::<Shared>()) }.ok();
    }
}

/// Sets the child up, and enters its handler.
///
/// # Safety
///
/// It overwrites fixed addresses and descriptors, so only a fresh child may call it.
unsafe fn serve(file: &OwnedFd, socket: c_int) -> rustix::io::Result<()> {
    let (writable, shared) =
        (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::FIXED);
    let at = |address: u64| address as *mut c_void;
    // SAFETY: nothing of the parent's is used again in this process.
    unsafe {
        mmap(at(CODE), CODE_BYTES, ProtFlags::READ | ProtFlags::EXEC, shared, file, 0)?;
        mmap(at(MAILBOX), size_of::<Mailbox>(), writable, shared, file, CODE_BYTES as u64)?;
        let areas = [
            (DATA_PAGE, PAGE),
            (STACK_END - STACK_BYTES, STACK_BYTES),
            (SIGNAL_STACK, SIGNAL_STACK_BYTES as u64),
        ];
        for (start, bytes) in areas {
            mmap_anonymous(
                at(start),
                bytes as usize,
                writable,
                MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE,
            )?;
        }
        // Ctrl-C is the parent's business, and its end closes the socket.
        libc::setpgid(0, 0);
        libc::dup2(socket, SOCKET);
        libc::syscall(libc::SYS_close_range, SOCKET + 1, c_int::MAX, 0);

        libc::sigaltstack(
            &libc::stack_t { ss_sp: at(SIGNAL_STACK), ss_flags: 0, ss_size: SIGNAL_STACK_BYTES },
            null_mut(),
        );
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigfillset(&raw mut action.sa_mask);
        for signal in [
            libc::SIGILL,
            libc::SIGFPE,
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGTRAP,
            libc::SIGVTALRM,
        ] {
            libc::sigaction(signal, &raw const action, null_mut());
        }
        let tick = libc::timeval { tv_sec: 0, tv_usec: TICK };
        libc::setitimer(
            libc::ITIMER_VIRTUAL,
            &libc::itimerval { it_interval: tick, it_value: tick },
            null_mut(),
        );
        // Where the kernel allows it, wrong code can then do no more than read and write the socket.
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_STRICT);
        std::arch::asm!("ud2", options(noreturn));
    }
}

/// The positions in a signal's context of the registers, in the order of their encoding.
const POSITIONS: [c_int; 16] = {
    use libc::*;
    [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ]
};

extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the kernel hands over a whole context, and `serve` has mapped the fixed addresses.
    // The parent leaves the mailbox alone from its request until our answer.
    unsafe {
        let registers = &mut (*context).uc_mcontext.gregs;
        let unit = &mut *(*context).uc_mcontext.fpregs;
        let vectors = (&raw mut unit._xmm).cast::<[[u64; 2]; 16]>();
        let mailbox = MAILBOX as *mut Mailbox;
        if (*mailbox).current < (*mailbox).count {
            let mailbox = &mut *mailbox;
            let state = &mut mailbox.states[mailbox.current];
            state.exit = match signal {
                libc::SIGILL => Exit::Illegal,
                libc::SIGFPE => Exit::Arithmetic,
                libc::SIGVTALRM if std::mem::replace(&mut mailbox.ticks, 1) == 0 => return,
                libc::SIGVTALRM => Exit::Hang,
                _ => Exit::Fault,
            };
            state.pc = registers[libc::REG_RIP as usize] as u64;
            state.int[..16].copy_from_slice(&POSITIONS.map(|at| registers[at as usize] as u64));
            state.float[..16].copy_from_slice(&vectors.read());
            state.stack = (state.window as *const [u8; _]).read();
            state.data = (DATA as *const [u8; _]).read();
            mailbox.current =
                if state.exit == Exit::Hang { mailbox.count } else { mailbox.current + 1 };
        }
        if (*mailbox).current == (*mailbox).count {
            let mut byte = 0u8;
            if libc::syscall(libc::SYS_write, SOCKET, &raw const byte, 1) != 1
                || libc::syscall(libc::SYS_read, SOCKET, &raw mut byte, 1) != 1
            {
                libc::syscall(libc::SYS_exit, 0);
            }
            (*mailbox).current = 0;
        }
        let mailbox = &mut *mailbox;
        let state = &mailbox.states[mailbox.current];
        mailbox.ticks = 0;
        POSITIONS
            .iter()
            .zip(state.int)
            .for_each(|(&at, value)| registers[at as usize] = value as i64);
        registers[libc::REG_RIP as usize] = state.pc as i64;
        registers[libc::REG_EFL as usize] = state.eflags() as i64;
        vectors.write(std::array::from_fn(|number| state.float[number]));
        unit.mxcsr = 0x1f80;
        (state.window as *mut [u8; _]).write(state.stack);
        (DATA as *mut [u8; _]).write(state.data);
    }
}

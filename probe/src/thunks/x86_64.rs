//! Thunks and trampolines for x86-64.

pub const REGISTERS: usize = 6;

macro_rules! thunks {
    ($targets:path, $count:expr, $thunk_bytes:expr, $target_bytes:expr) => {
        std::arch::global_asm!(
            ".pushsection .text.mprof_thunks,\"ax\",@progbits",
            ".balign {thunk_bytes}",
            ".globl mprof_thunks",
            ".hidden mprof_thunks",
            "mprof_thunks:",
            ".cfi_startproc",
            ".set .Lmprof_target, 0",
            ".rept {count}",
            "lea r11, [rip + {targets} + .Lmprof_target]",
            "jmp [r11]",
            ".balign {thunk_bytes}",
            ".set .Lmprof_target, .Lmprof_target + {target_bytes}",
            ".endr",
            ".cfi_endproc",
            ".popsection",
            targets = sym $targets,
            count = const $count,
            thunk_bytes = const $thunk_bytes,
            target_bytes = const $target_bytes,
        );
    };
}
pub(super) use thunks;

/// A frame is the six registers, perhaps eight vectors, a spare word, and then the origin.
macro_rules! trampoline {
    ($name:ident, $bytes:literal $(, $more:literal)*) => {
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, {bytes}",
                ".cfi_adjust_cfa_offset {bytes}",
                "mov [rsp], rdi",
                "mov [rsp + 8], rsi",
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx",
                "mov [rsp + 32], r8",
                "mov [rsp + 40], r9",
                $($more,)*
                "mov [rsp + {bytes} - 16], rbx",
                "mov [rsp + {bytes} - 8], rbp",
                "mov rdi, r11",
                "mov rsi, rsp",
                "lea rdx, [rsp + {bytes} - 16]",
                "call [r11 + 8]",
                "add rsp, {bytes}",
                ".cfi_adjust_cfa_offset -{bytes}",
                "ret",
                ".cfi_endproc",
                bytes = const $bytes,
            )
        }
    };
}

trampoline!(trampoline, 72);
trampoline!(
    variadic_trampoline,
    200,
    ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
    r"movups [rsp + 48 + 16 * \number], xmm\number",
    ".endr"
);

/// A `va_list`, as the System V ABI lays it out. A function takes its address.
#[repr(C)]
pub struct VariableArguments {
    next_register: u32,
    next_vector: u32,
    stack: usize,
    saved: usize,
}

impl VariableArguments {
    pub(super) fn new(saved: usize, stack: usize, fixed: usize) -> Self {
        Self { next_register: 8 * fixed as u32, next_vector: 8 * REGISTERS as u32, stack, saved }
    }
}

//! Thunks and trampolines for x86-64.

use std::sync::atomic::{AtomicBool, Ordering};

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

/// Eight integer registers, and then the processor's own image of the vector registers, up to `zmm15`.
const STATE_BYTES: usize = 64 + 1664;
/// The parts of that image: `xmm`, and the upper halves of `ymm` and of `zmm`. Our code leaves the x87 stack alone.
const VECTOR_PARTS: u32 = 0x46;

static HAS_XSAVE: AtomicBool = AtomicBool::new(false);

pub fn any_trampoline() -> *const () {
    HAS_XSAVE.store(std::arch::is_x86_feature_detected!("xsave"), Ordering::Relaxed);
    enter_any as _
}

/// Stores the state at `r11`. Plain moves of wide registers would slow down all later SSE code, and `xsave` does not.
#[unsafe(naked)]
extern "C" fn save_state() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "mov [r11], rdi",
        "mov [r11 + 8], rsi",
        "mov [r11 + 16], rdx",
        "mov [r11 + 24], rcx",
        "mov [r11 + 32], r8",
        "mov [r11 + 40], r9",
        "mov [r11 + 48], rax",
        "mov [r11 + 56], r10",
        "xor edx, edx",
        "cmp byte ptr [rip + {has_xsave}], dl",
        "je 2f",
        ".irp word, 0, 1, 2, 3, 4, 5, 6, 7",
        "mov [r11 + 576 + 8 * \\word], rdx",
        ".endr",
        "mov eax, {parts}",
        "xsave64 [r11 + 64]",
        "ret",
        "2: fxsave64 [r11 + 64]",
        "ret",
        ".cfi_endproc",
        has_xsave = sym HAS_XSAVE,
        parts = const VECTOR_PARTS,
    )
}

#[unsafe(naked)]
extern "C" fn load_state() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "xor edx, edx",
        "cmp byte ptr [rip + {has_xsave}], dl",
        "je 2f",
        "mov eax, {parts}",
        "xrstor64 [r11 + 64]",
        "jmp 3f",
        "2: fxrstor64 [r11 + 64]",
        "3: mov rdi, [r11]",
        "mov rsi, [r11 + 8]",
        "mov rdx, [r11 + 16]",
        "mov rcx, [r11 + 24]",
        "mov r8, [r11 + 32]",
        "mov r9, [r11 + 40]",
        "mov rax, [r11 + 48]",
        "mov r10, [r11 + 56]",
        "ret",
        ".cfi_endproc",
        has_xsave = sym HAS_XSAVE,
        parts = const VECTOR_PARTS,
    )
}

#[unsafe(naked)]
extern "C" fn enter_any() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        // This completes the origin. The word below it holds the target, and later where to jump.
        "push rbx",
        "push r11",
        "sub rsp, {bytes}",
        "and rsp, -64",
        "mov r11, rsp",
        "call {save}",
        "mov rdi, [rbp - 16]",
        "mov rsi, rsp",
        "lea rdx, [rbp - 8]",
        "call [rdi + 8]",
        "mov [rbp - 16], rax",
        "mov r11, rsp",
        "call {load}",
        "mov r11, [rbp - 16]",
        "leave",
        ".cfi_def_cfa rsp, 8",
        ".cfi_restore rbp",
        "test r11, r11",
        "jz 2f",
        "jmp r11",
        "2: ret",
        ".cfi_endproc",
        bytes = const STATE_BYTES,
        save = sym save_state,
        load = sym load_state,
    )
}

#[unsafe(naked)]
pub unsafe extern "C-unwind" fn forward_any(real: usize, state: *const usize, stack: usize, bytes: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push rdi",
        "push rsi",
        // The widest argument needs this alignment.
        "sub rsp, rcx",
        "and rsp, -64",
        "mov r11, rsi",
        "mov rsi, rdx",
        "mov rdi, rsp",
        "rep movsb",
        "call {load}",
        "call [rbp - 8]",
        "mov r11, [rbp - 16]",
        "call {save}",
        "leave",
        ".cfi_def_cfa rsp, 8",
        ".cfi_restore rbp",
        "ret",
        ".cfi_endproc",
        save = sym save_state,
        load = sym load_state,
    )
}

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

//! Thunks and trampolines for aarch64.

pub const REGISTERS: usize = 8;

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
            "adrp x9, {targets} + .Lmprof_target",
            "add x9, x9, :lo12:{targets} + .Lmprof_target",
            "ldar x16, [x9]",
            "br x16",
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

/// A frame is the eight registers, perhaps eight vectors, a spare word, and then the origin.
macro_rules! trampoline {
    ($name:ident, $bytes:literal $(, $more:literal)*) => {
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub sp, sp, #{bytes}",
                ".cfi_def_cfa_offset {bytes}",
                "stp x29, x30, [sp, #{bytes} - 16]",
                ".cfi_offset x29, -16",
                ".cfi_offset x30, -8",
                "add x29, sp, #{bytes} - 16",
                "stp x0, x1, [sp]",
                "stp x2, x3, [sp, #16]",
                "stp x4, x5, [sp, #32]",
                "stp x6, x7, [sp, #48]",
                $($more,)*
                "str x19, [sp, #{bytes} - 24]",
                "mov x0, x9",
                "mov x1, sp",
                "add x2, sp, #{bytes} - 24",
                "ldr x10, [x9, #8]",
                "blr x10",
                "ldp x29, x30, [sp, #{bytes} - 16]",
                "add sp, sp, #{bytes}",
                ".cfi_def_cfa_offset 0",
                ".cfi_restore x29",
                ".cfi_restore x30",
                "ret",
                ".cfi_endproc",
                bytes = const $bytes,
            )
        }
    };
}

trampoline!(trampoline, 96);
trampoline!(
    variadic_trampoline,
    224,
    "stp q0, q1, [sp, #64]",
    "stp q2, q3, [sp, #96]",
    "stp q4, q5, [sp, #128]",
    "stp q6, q7, [sp, #160]"
);

/// A `va_list`, as Arm's procedure call standard lays it out. A function takes its address.
#[repr(C)]
pub struct VariableArguments {
    stack: usize,
    registers_end: usize,
    vectors_end: usize,
    next_register: i32,
    next_vector: i32,
}

impl VariableArguments {
    pub(super) fn new(saved: usize, stack: usize, fixed: usize) -> Self {
        let next_register = -8 * (REGISTERS - fixed) as i32;
        Self { stack, registers_end: saved + 64, vectors_end: saved + 192, next_register, next_vector: -128 }
    }
}

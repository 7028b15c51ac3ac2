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

/// Stores or loads all registers of arguments and results: nine words, a spare one, and eight vectors.
macro_rules! state {
    ($verb:literal, $base:literal) => {
        concat!(
            $verb,
            "p x0, x1, [",
            $base,
            ", #0]\n",
            $verb,
            "p x2, x3, [",
            $base,
            ", #16]\n",
            $verb,
            "p x4, x5, [",
            $base,
            ", #32]\n",
            $verb,
            "p x6, x7, [",
            $base,
            ", #48]\n",
            $verb,
            "r x8, [",
            $base,
            ", #64]\n",
            $verb,
            "p q0, q1, [",
            $base,
            ", #80]\n",
            $verb,
            "p q2, q3, [",
            $base,
            ", #112]\n",
            $verb,
            "p q4, q5, [",
            $base,
            ", #144]\n",
            $verb,
            "p q6, q7, [",
            $base,
            ", #176]\n",
        )
    };
}

pub fn any_trampoline() -> *const () {
    enter_any as _
}

#[unsafe(naked)]
extern "C" fn enter_any() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub sp, sp, #240",
        ".cfi_def_cfa_offset 240",
        "stp x29, x30, [sp, #224]",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "add x29, sp, #224",
        state!("st", "sp"),
        "str x19, [sp, #216]",
        "mov x0, x9",
        "mov x1, sp",
        "add x2, sp, #216",
        "ldr x10, [x9, #8]",
        "blr x10",
        "mov x16, x0",
        state!("ld", "sp"),
        "ldp x29, x30, [sp, #224]",
        "add sp, sp, #240",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "cbz x16, 2f",
        "br x16",
        "2: ret",
        ".cfi_endproc",
    )
}

#[unsafe(naked)]
pub unsafe extern "C-unwind" fn forward_any(real: usize, state: *const usize, stack: usize, bytes: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "str x1, [x29, #16]",
        "mov x16, x0",
        "mov x9, x1",
        "sub sp, sp, x3",
        "2: cbz x3, 3f",
        "sub x3, x3, #16",
        "ldr q16, [x2, x3]",
        "str q16, [sp, x3]",
        "b 2b",
        "3:",
        state!("ld", "x9"),
        "blr x16",
        "ldr x9, [x29, #16]",
        state!("st", "x9"),
        "mov sp, x29",
        "ldp x29, x30, [sp], #32",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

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

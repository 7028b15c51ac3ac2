//! Makes wrappers at run time: each is an address that stands in for one real function, and leads to a handler.
//!
//! The code of all of them is part of the library. Making one only fills its [`Target`].

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod machine;

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::index::mix;
use crate::stack::Origin;
use machine::REGISTERS;
pub use machine::VariableArguments;

const COUNT: usize = 2048;
const THUNK_BYTES: usize = 16;

/// It gets the three parts of a [`Call`], and gives the result.
pub type Handler = unsafe extern "C-unwind" fn(&'static Target, *const usize, usize) -> usize;

#[repr(C)]
pub struct Target {
    /// These two are read by the assembly. The first is set last.
    trampoline: AtomicUsize,
    handler: AtomicUsize,
    real: AtomicUsize,
    detail: AtomicUsize,
}

static TARGETS: [Target; COUNT] = [const {
    Target {
        trampoline: AtomicUsize::new(0),
        handler: AtomicUsize::new(0),
        real: AtomicUsize::new(0),
        detail: AtomicUsize::new(0),
    }
}; COUNT];

machine::thunks!(TARGETS, COUNT, THUNK_BYTES, size_of::<Target>());

unsafe extern "C" {
    static mprof_thunks: u8;
}

/// What a wrapper is made of.
#[derive(Clone, Copy)]
pub struct Wrapper {
    pub handler: Handler,
    /// The function takes a variable list of arguments, which may hold floating-point numbers.
    pub is_variadic: bool,
    /// Whatever the handler wants to know.
    pub detail: usize,
}

/// The wrapper for a function that takes and returns only integers and pointers. The same handler, function and
/// detail give the same address, except in a race. `None` if there are too many. It takes no lock.
#[inline]
pub fn wrap(real: usize, Wrapper { handler, is_variadic, detail }: Wrapper) -> Option<usize> {
    let trampoline =
        if is_variadic { machine::variadic_trampoline as *const () } else { machine::trampoline as _ };
    thunk_for(trampoline, real, handler, detail)
}

/// The wrapper for a function of any signature. Its handler gives either [`Call::forward_any`] or [`Call::jump`].
pub fn wrap_any(real: usize, handler: Handler, detail: usize) -> Option<usize> {
    thunk_for(machine::any_trampoline(), real, handler, detail)
}

fn thunk_for(trampoline: *const (), real: usize, handler: Handler, detail: usize) -> Option<usize> {
    const MOST_PROBES: usize = 64;
    let start = (mix(real as u64) >> 40) as usize;
    let number = (start..start + MOST_PROBES).map(|number| number % COUNT).find(|&number| {
        let target = &TARGETS[number];
        if target.trampoline.load(Ordering::Acquire) != 0 {
            let words =
                [&target.real, &target.handler, &target.detail].map(|word| word.load(Ordering::Relaxed));
            return words[0] == real && words[1] == handler as usize && words[2] == detail;
        }
        let is_ours = target.real.compare_exchange(0, real, Ordering::Relaxed, Ordering::Relaxed).is_ok();
        if is_ours {
            target.handler.store(handler as usize, Ordering::Relaxed);
            target.detail.store(detail, Ordering::Relaxed);
            target.trampoline.store(trampoline.addr(), Ordering::Release);
        }
        is_ours
    })?;
    Some((&raw const mprof_thunks).addr() + number * THUNK_BYTES)
}

/// Turns `unsafe fn(Call) -> usize` into a [`Handler`].
#[macro_export]
macro_rules! handler {
    ($function:expr) => {{
        unsafe extern "C-unwind" fn handle(
            target: &'static $crate::thunks::Target,
            registers: *const usize,
            origin: usize,
        ) -> usize {
            let function: unsafe fn($crate::thunks::Call) -> usize = $function;
            // SAFETY: only a trampoline calls this, for the function that the handler was made for.
            unsafe { function($crate::thunks::Call::new(target, registers, origin)) }
        }
        handle as $crate::thunks::Handler
    }};
}

/// A call in progress, as its trampoline has saved it.
#[derive(Clone, Copy)]
pub struct Call {
    target: &'static Target,
    registers: *const usize,
    pub origin: Origin,
}

impl Call {
    /// # Safety
    /// The arguments must be those of a [`Handler`], which must outlast the result.
    #[inline(always)]
    pub unsafe fn new(target: &'static Target, registers: *const usize, origin: usize) -> Self {
        // SAFETY: the trampoline has stored the words of an origin there.
        Self { target, registers, origin: unsafe { Origin::at(origin) } }
    }

    #[inline(always)]
    pub fn real(self) -> usize {
        self.target.real.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn detail(self) -> usize {
        self.target.detail.load(Ordering::Relaxed)
    }

    /// Beyond the function's own arguments it gives some word of the caller's frame.
    #[inline(always)]
    pub fn word(self, position: usize) -> usize {
        // SAFETY: the registers are saved side by side, and further arguments lie right above the origin.
        unsafe {
            match position.checked_sub(REGISTERS) {
                None => *self.registers.add(position),
                Some(further) => *(self.origin.stack() as *const usize).add(further),
            }
        }
    }

    #[inline(always)]
    pub fn words<const N: usize>(self) -> [usize; N] {
        std::array::from_fn(|position| self.word(position))
    }

    /// Calls the real function, which has six arguments at most.
    ///
    /// # Safety
    /// Only once, as the program has asked for it.
    #[inline(always)]
    pub unsafe fn forward(self) -> usize {
        // SAFETY: the caller's promise.
        unsafe { call(self.real(), self.words()) }
    }

    /// Calls the real function with all registers as they came, and a copy of so many bytes of the caller's stack. Its
    /// results take the place of the arguments.
    ///
    /// # Safety
    /// The wrapper must be from [`wrap_any`], and those bytes must be readable and hold all further arguments.
    #[inline(always)]
    pub unsafe fn forward_any(self, stack_bytes: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            machine::forward_any(
                self.real(),
                self.registers,
                self.origin.stack(),
                stack_bytes.next_multiple_of(16),
            )
        };
        0
    }

    /// Has a wrapper from [`wrap_any`] jump to the real function, as if there had been none.
    #[inline(always)]
    pub fn jump(self) -> usize {
        self.real()
    }

    /// The arguments after the first `fixed`, as a `va_list`.
    ///
    /// # Safety
    /// The wrapper must be variadic.
    #[inline(always)]
    pub unsafe fn variable_arguments(self, fixed: usize) -> VariableArguments {
        VariableArguments::new(self.registers.addr(), self.origin.stack(), fixed)
    }
}

/// # Safety
/// The function must take these words, or the first few of them.
#[inline(always)]
pub unsafe fn call(function: usize, [a, b, c, d, e, f]: [usize; 6]) -> usize {
    type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute::<usize, Function>(function)(a, b, c, d, e, f) }
}

/// # Safety
/// As for [`call`].
#[inline(always)]
pub unsafe fn call_with_many(function: usize, [a, b, c, d, e, f, g, h, i, j, k]: [usize; 11]) -> usize {
    type W = usize;
    type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W) -> W;
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute::<usize, Function>(function)(a, b, c, d, e, f, g, h, i, j, k) }
}

/// # Safety
/// As for [`call`].
#[inline(always)]
pub unsafe fn call_with_most(
    function: usize,
    [a, b, c, d, e, f, g, h, i, j, k, l, m, n]: [usize; 14],
) -> usize {
    type W = usize;
    type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute::<usize, Function>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_passes_on_all_arguments() {
        extern "C" fn weigh(
            a: usize,
            b: usize,
            c: usize,
            d: usize,
            e: usize,
            f: usize,
            g: usize,
            h: usize,
            i: usize,
        ) -> usize {
            [a, b, c, d, e, f, g, h, i].iter().fold(0, |sum, digit| 10 * sum + digit)
        }
        let handler = handler!(|call| {
            // SAFETY: the real function takes nine words.
            let weight = unsafe { call_with_many(call.real(), call.words()) };
            weight + call.detail()
        });
        let wrapper = Wrapper { handler, is_variadic: false, detail: 1_000_000_000 };
        let thunk = wrap(weigh as *const () as usize, wrapper).unwrap();
        assert_eq!(wrap(weigh as *const () as usize, wrapper), Some(thunk));
        // SAFETY: as above.
        assert_eq!(unsafe { call_with_many(thunk, [1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 0]) }, 1_123_456_789);
    }

    #[test]
    fn a_wrapper_for_any_signature_keeps_arguments_and_results_whether_it_calls_or_jumps() {
        #[repr(C)]
        #[derive(Debug, PartialEq)]
        struct Pair(f64, f64);
        #[repr(C)]
        struct Block([u64; 9]);
        type Mixed = extern "C" fn(f32, u64, f64, Block) -> Pair;
        extern "C" fn mixed(a: f32, b: u64, c: f64, block: Block) -> Pair {
            Pair(f64::from(a) + c, (b + block.0.iter().sum::<u64>()) as f64)
        }
        unsafe fn forward(call: Call) -> usize {
            // SAFETY: the block is all that can lie on the stack.
            unsafe { call.forward_any(size_of::<Block>()) }
        }
        for handler in [handler!(forward), handler!(Call::jump)] {
            let thunk = wrap_any(mixed as *const () as usize, handler, 0).unwrap();
            // SAFETY: the wrapper stands for that function.
            let wrapped = unsafe { std::mem::transmute::<usize, Mixed>(thunk) };
            assert_eq!(wrapped(0.5, 100, 2.0, Block([1, 2, 3, 4, 5, 6, 7, 8, 9])), Pair(2.5, 145.0));
        }
    }

    #[test]
    fn a_variadic_wrapper_passes_on_numbers_of_both_kinds() {
        type Print = unsafe extern "C" fn(*mut u8, usize, *const libc::c_char, ...) -> i32;
        unsafe extern "C" {
            fn vsnprintf();
        }
        unsafe fn with_list(made: Call) -> usize {
            // SAFETY: `vsnprintf` takes the three fixed arguments and the list.
            unsafe {
                let mut rest = made.variable_arguments(3);
                call(made.real(), [made.word(0), made.word(1), made.word(2), (&raw mut rest).addr(), 0, 0])
            }
        }
        let handler = handler!(with_list);
        let thunk =
            wrap(vsnprintf as *const () as usize, Wrapper { handler, is_variadic: true, detail: 0 }).unwrap();
        let (mut text, format) = ([0; 64], c"%d %g %d %d %d %d %d %g %g %g %g %g %g %g %g".as_ptr());
        // SAFETY: the arguments fit the format, and the buffer has that length.
        let length = unsafe {
            let print = std::mem::transmute::<usize, Print>(thunk);
            print(
                text.as_mut_ptr(),
                64,
                format,
                1,
                0.5,
                2,
                3,
                4,
                5,
                6,
                1.0,
                2.0,
                3.0,
                4.0,
                5.0,
                6.0,
                7.0,
                8.5,
            )
        };
        assert_eq!(&text[..length as usize], b"1 0.5 2 3 4 5 6 1 2 3 4 5 6 7 8.5");
    }
}

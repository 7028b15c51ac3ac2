//! Tells the compiler which way a branch goes, so that the hot path runs straight through.

#[cold]
#[inline(always)]
pub fn rarely() {}

#[inline(always)]
pub fn unlikely(condition: bool) -> bool {
    if condition {
        rarely();
    }
    condition
}

#[inline(always)]
pub fn likely(condition: bool) -> bool {
    !unlikely(!condition)
}

//! Where a call or a jump leads.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Address(u64),
    /// To the address that is stored here, as from the table that leads to other libraries.
    StoredAt(u64),
    /// To an address that the program computes.
    Unknown,
}

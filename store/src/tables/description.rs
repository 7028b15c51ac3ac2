//! What tells our files apart, and how much memory each may claim.

pub const VERSION_ATTRIBUTE: &str = "format_version";
pub const TABLE_COUNT_ATTRIBUTE: &str = "tables";
pub const CHECKSUM_ATTRIBUTE: &str = "checksum";

#[derive(Clone, Copy)]
pub struct Description {
    /// What users call such a file: "rank file".
    pub name: &'static str,
    /// A table that every such file has, and no other kind.
    pub telling_table: &'static str,
    /// The most memory that reading one may take. Past this, a file is refused as absurd.
    pub most_bytes: u64,
    /// What a file may unpack to, however small it is.
    pub unpacked_bytes: u64,
}

impl Description {
    /// The memory that reading a file of this length may take.
    pub fn budget(&self, length: u64) -> u64 {
        self.most_bytes.min(length.saturating_mul(64).saturating_add(self.unpacked_bytes))
    }
}

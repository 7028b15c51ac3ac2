//! The few parts of the protobuf wire format that a Perfetto trace needs.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const SIZED: u64 = 2;

/// The fields of a message, as bytes.
#[derive(Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn number(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | VARINT);
        self.varint(value);
        self
    }

    pub fn fixed(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | FIXED_64);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn text(&mut self, field: u64, text: &str) -> &mut Self {
        self.message(field, |bytes| {
            bytes.0.extend(text.as_bytes());
            bytes
        })
    }

    pub fn message(&mut self, field: u64, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.varint(field << 3 | SIZED);
        let start = self.0.len();
        let length = fill(self).0.len() - start;
        // The length is known only now, and belongs in front.
        self.varint(length as u64);
        let length_bytes = self.0.len() - start - length;
        self.0[start..].rotate_right(length_bytes);
        self
    }
}

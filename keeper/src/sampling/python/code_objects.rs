//! Names Python's code objects, and numbers the lines that samples meet.

use mprof_record::python::{is_hidden, push_character};
use mprof_store::rank::ScriptLine;
use rustc_hash::FxHashMap;

use super::line_tables;
use crate::sampling::live::Live;

const MOST_LINES: usize = 1 << 14;
const MOST_KNOWN_CODE: usize = 4096;
const MOST_NAME_CHARACTERS: u64 = 4096;
const MOST_TABLE_BYTES: u64 = 16 << 20;

/// Offsets that are the same in every version: in any object, in a string of bytes or text, and in a type.
const TYPE: u64 = 8;
const LENGTH: u64 = 16;
const BYTES: u64 = 32;
const TEXT_FLAGS: u64 = 32;
const TYPE_NAME: u64 = 24;
const TYPE_BASIC_SIZE: u64 = 32;
const TYPE_FLAGS: u64 = 168;
const TYPE_MEMBERS: u64 = 240;
const MEMBER_BYTES: u64 = 40;
const MEMBER_OFFSET: u64 = 16;
const MOST_MEMBERS: u64 = 64;
const IS_BYTES: u64 = 1 << 27;
const IS_TEXT: u64 = 1 << 28;

/// The type of code objects, and the offsets of their fields.
#[derive(Clone, Copy)]
struct CodeType {
    address: u64,
    /// From 3.11 on, the instructions follow the fields.
    instructions: u64,
    name: u64,
    file: u64,
    table: u64,
    first_line: u64,
}

/// What a code object holds in those fields.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fields {
    name: u64,
    file: u64,
    table: u64,
    first_line: i32,
}

struct Known {
    fields: Fields,
    function: String,
    file: String,
    table: Vec<u8>,
    /// The numbers of its lines, by the offset of an instruction.
    numbers: FxHashMap<i64, u32>,
}

pub enum Line {
    Numbered(u32),
    Hidden,
}

#[derive(Default)]
pub struct CodeObjects {
    code_type: Option<CodeType>,
    known: FxHashMap<u64, Known>,
    numbers: FxHashMap<ScriptLine, u32>,
    pub lines: Vec<ScriptLine>,
}

impl CodeObjects {
    pub fn is_full(&self) -> bool {
        self.lines.len() > MOST_LINES
    }

    /// `None` if no code object lies there.
    pub fn line(&mut self, live: &mut Live, minor: u32, code: u64, offset: i32) -> Option<Line> {
        let its_type = live.pointer(code, TYPE)?;
        self.code_type = self.code_type.or_else(|| CodeType::read(live, minor, its_type));
        let code_type = self.code_type.filter(|known| known.address == its_type)?;
        let fields = Fields {
            name: live.pointer(code, code_type.name)?,
            file: live.pointer(code, code_type.file)?,
            table: live.pointer(code, code_type.table)?,
            first_line: live.field(code, code_type.first_line)? as i32,
        };
        // Generated code comes and goes, and the next may have all the same addresses.
        let is_same = |known: &Known| known.fields == fields && known.file.ends_with(".py");
        if !self.known.get(&code).is_some_and(is_same) {
            if self.known.len() == MOST_KNOWN_CODE {
                self.known.clear();
            }
            self.known.insert(code, Known::read(live, minor, fields)?);
        }
        let known = self.known.get_mut(&code)?;
        if is_hidden(known.function.as_bytes(), known.file.as_bytes()) {
            return Some(Line::Hidden);
        }
        let offset = i64::from(offset) - code_type.instructions as i64;
        let number = *known.numbers.entry(offset).or_insert_with(|| {
            let line =
                line_tables::line_at(minor, &known.table, fields.first_line.into(), offset).unwrap_or(0);
            let mut line = ScriptLine {
                function: known.function.clone(),
                file: known.file.clone(),
                line,
                first_line: fields.first_line as u32,
            };
            if self.lines.len() >= MOST_LINES && !self.numbers.contains_key(&line) {
                line = ScriptLine { function: "[other]".into(), ..ScriptLine::default() };
            }
            *self.numbers.entry(line).or_insert_with_key(|line| {
                self.lines.push(line.clone());
                self.lines.len() as u32 - 1
            })
        });
        Some(Line::Numbered(number))
    }
}

impl CodeType {
    fn read(live: &mut Live, minor: u32, address: u64) -> Option<Self> {
        is_named(live, address, TYPE_NAME, "code").then_some(())?;
        let members = live.pointer(address, TYPE_MEMBERS)?;
        let instructions = if minor >= 11 { live.field(address, TYPE_BASIC_SIZE)? } else { 0 };
        let mut offset_of = |name| {
            let mut all = (0..MOST_MEMBERS).map(|index| members.wrapping_add(index * MEMBER_BYTES));
            let member = all.find(|&member| is_named(live, member, 0, name))?;
            live.field(member, MEMBER_OFFSET)
        };
        Some(Self {
            address,
            instructions,
            name: offset_of("co_name")?,
            file: offset_of("co_filename")?,
            table: offset_of(if minor == 9 { "co_lnotab" } else { "co_linetable" })?,
            first_line: offset_of("co_firstlineno")?,
        })
    }
}

impl Known {
    fn read(live: &mut Live, minor: u32, fields: Fields) -> Option<Self> {
        let length = length_of(live, fields.table, IS_BYTES).filter(|&length| length <= MOST_TABLE_BYTES)?;
        Some(Self {
            fields,
            function: text(live, minor, fields.name)?,
            file: text(live, minor, fields.file)?,
            table: live.bytes(fields.table + BYTES, length as usize)?,
            numbers: FxHashMap::default(),
        })
    }
}

/// Whether a field points to this C string.
fn is_named(live: &mut Live, object: u64, field: u64, name: &str) -> bool {
    let found = live.pointer(object, field).and_then(|address| live.bytes(address, name.len() + 1));
    found.is_some_and(|found| found.strip_suffix(&[0]) == Some(name.as_bytes()))
}

/// Of an object whose type has this flag.
fn length_of(live: &mut Live, object: u64, flag: u64) -> Option<u64> {
    let its_type = live.pointer(object, TYPE)?;
    (live.field(its_type, TYPE_FLAGS)? & flag != 0).then(|| live.field(object, LENGTH))?
}

fn text(live: &mut Live, minor: u32, object: u64) -> Option<String> {
    let length = length_of(live, object, IS_TEXT)?.min(MOST_NAME_CHARACTERS);
    let flags = live.field(object, TEXT_FLAGS)?;
    let (width, is_inline, is_ascii) = ((flags >> 2 & 7) as usize, flags & 32 != 0, flags & 64 != 0);
    let (ascii_header, header) = if minor >= 12 { (40, 56) } else { (48, 72) };
    let start = match (is_inline, is_ascii) {
        (true, true) => object + ascii_header,
        (true, false) => object + header,
        (false, _) => live.pointer(object, header)?,
    };
    let units = live.bytes(start, length as usize * Some(width).filter(|width| (1..=4).contains(width))?)?;
    let mut bytes = Vec::new();
    for unit in units.chunks(width) {
        let point = unit.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte));
        push_character(&mut bytes, point);
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

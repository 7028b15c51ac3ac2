//! Where CPython 3.9 to 3.15 keep a thread's frames. The shim reads its own thread's with this, and the
//! keeper reads the rank's from outside.

/// From 3.14 on, a reference in a frame has flags in its lowest bits.
const REFERENCE_FLAGS: usize = 7;
/// From 3.12 on, a frame with this owner or a higher one only marks a call from C.
const OWNED_BY_C: u8 = 3;

/// The memory of a process that runs Python.
pub trait Memory {
    /// The word at an aligned address.
    fn word(&mut self, address: usize) -> Option<usize>;
}

#[derive(Clone, Copy, Debug)]
enum Instruction {
    /// An integer, in units of this many bytes.
    Index { at: usize, unit: i32 },
    /// A pointer into the instructions that follow the code object's fields.
    Pointer { at: usize, code_bytes: usize },
}

/// How to tell where one native call of the interpreter's loop begins.
#[derive(Clone, Copy, Debug)]
enum Entries {
    EveryFrame,
    /// The byte at this offset is set in the first frame.
    Flag(usize),
    /// A frame of its own lies on the native stack, with its owner at this offset.
    Owner(usize),
}

/// Offsets in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The pointers to follow from the thread's state to its innermost frame.
    to_frame: &'static [usize],
    previous: usize,
    code: usize,
    instruction: Instruction,
    entries: Entries,
    /// 3.10 and 3.11 chain a note on the native stack for each entry: its place in the thread's state, and
    /// that of the previous one in it.
    notes: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A frame's code object, and the offset of its present instruction in bytes.
    Code { code: usize, offset: i32 },
    /// The frames since the last entry are run by one native call of the interpreter's loop. This address
    /// lies within that call's stack frame; 3.9 has none.
    Entry { on_stack: Option<usize> },
}

impl Layout {
    /// For 3.`minor` with the global lock. `code_bytes` is `tp_basicsize` of the type of code objects.
    pub fn of(minor: u32, code_bytes: usize) -> Option<Self> {
        let oldest = Self {
            to_frame: &[24],
            previous: 24,
            code: 32,
            instruction: Instruction::Index { at: 104, unit: 1 },
            entries: Entries::EveryFrame,
            notes: None,
        };
        let instruction = Instruction::Pointer { at: 56, code_bytes };
        let recent = Self {
            to_frame: &[72],
            previous: 8,
            code: 0,
            instruction,
            entries: Entries::Owner(70),
            notes: None,
        };
        Some(match minor {
            9 => oldest,
            10 => {
                Self { instruction: Instruction::Index { at: 96, unit: 2 }, notes: Some((48, 8)), ..oldest }
            }
            11 => Self {
                to_frame: &[56, 8],
                previous: 48,
                code: 32,
                instruction,
                entries: Entries::Flag(68),
                notes: Some((56, 16)),
            },
            12 => Self { to_frame: &[56, 0], ..recent },
            13 => recent,
            14 | 15 => Self { entries: Entries::Owner(74), ..recent },
            _ => return None,
        })
    }

    #[inline(always)]
    fn innermost(&self, memory: &mut impl Memory, thread: usize) -> Option<usize> {
        let follow =
            |start: usize, &offset: &usize| memory.word(start.wrapping_add(offset)).filter(|&to| to != 0);
        self.to_frame.iter().try_fold(thread, follow)
    }

    /// Visits the code object of each of the innermost frames, with a number that stands for its instruction.
    /// It is much quicker than [`Self::steps`], and enough to tell whether anything has changed.
    #[inline(always)]
    pub fn skim(
        &self,
        mut memory: impl Memory,
        thread: usize,
        most: usize,
        mut visit: impl FnMut(usize, usize),
    ) -> Option<()> {
        let (instruction, bits) = match self.instruction {
            Instruction::Index { at, .. } => (at, u32::MAX as usize),
            Instruction::Pointer { at, .. } => (at, usize::MAX),
        };
        let (mut frame, mut left) = (self.innermost(&mut memory, thread)?, most);
        while frame != 0 && left > 0 {
            let is_entry = match self.entries {
                Entries::Owner(at) => (memory.word(frame + (at & !7))? >> (8 * (at & 7))) as u8 >= OWNED_BY_C,
                _ => false,
            };
            if !is_entry {
                visit(
                    memory.word(frame + self.code)? & !REFERENCE_FLAGS,
                    memory.word(frame + instruction)? & bits,
                );
                left -= 1;
            }
            frame = memory.word(frame + self.previous)?;
        }
        Some(())
    }

    /// Innermost first, from the address of a `PyThreadState`. Memory that changes meanwhile can make it endless.
    #[inline]
    pub fn steps<M: Memory>(self, mut memory: M, thread: usize) -> Steps<M> {
        let frame = self.innermost(&mut memory, thread).unwrap_or(0);
        let next_note_at = self.notes.map(|(first, _)| thread + first);
        Steps { layout: self, memory, frame, next_note_at, owes_entry: false }
    }
}

pub struct Steps<M> {
    layout: Layout,
    memory: M,
    frame: usize,
    next_note_at: Option<usize>,
    owes_entry: bool,
}

impl<M: Memory> Steps<M> {
    /// After the last step: whether that was the outermost, and not one before unreadable memory.
    pub fn is_whole(&self) -> bool {
        self.frame == 0
    }

    /// Whether each [`Step::Entry`] has its address.
    pub fn has_addresses(&self) -> bool {
        self.layout.notes.is_some() || matches!(self.layout.entries, Entries::Owner(_))
    }

    #[inline(always)]
    fn field(&mut self, offset: usize) -> Option<usize> {
        Some(self.memory.word(self.frame.wrapping_add(offset & !7))? >> (8 * (offset & 7)))
    }

    #[inline(always)]
    fn next_note(&mut self) -> Option<usize> {
        let note = self.memory.word(self.next_note_at.take()?).filter(|&note| note != 0)?;
        self.next_note_at = self.layout.notes.map(|(_, previous)| note.wrapping_add(previous));
        Some(note)
    }
}

impl<M: Memory> Iterator for Steps<M> {
    type Item = Step;

    #[inline(always)]
    fn next(&mut self) -> Option<Step> {
        if std::mem::take(&mut self.owes_entry) {
            return Some(Step::Entry { on_stack: self.next_note() });
        }
        let (layout, frame) = (self.layout, Some(self.frame).filter(|&frame| frame != 0)?);
        let step = match layout.entries {
            Entries::Owner(at) if self.field(at)? as u8 >= OWNED_BY_C => {
                Step::Entry { on_stack: Some(frame) }
            }
            entries => {
                let code = self.field(layout.code)? & !REFERENCE_FLAGS;
                let offset = match layout.instruction {
                    Instruction::Index { at, unit } => (self.field(at)? as i32).wrapping_mul(unit),
                    Instruction::Pointer { at, code_bytes } => {
                        self.field(at)?.wrapping_sub(code).wrapping_sub(code_bytes) as i32
                    }
                };
                self.owes_entry = match entries {
                    Entries::EveryFrame => true,
                    Entries::Flag(at) => self.field(at)? as u8 != 0,
                    Entries::Owner(_) => false,
                };
                Step::Code { code, offset }
            }
        };
        self.frame = self.field(layout.previous)?;
        Some(step)
    }
}

/// Appends a character of a name as UTF-8.
pub fn push_character(bytes: &mut Vec<u8>, point: u32) {
    match char::from_u32(point) {
        Some(letter) => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        // Python keeps a file name's stray bytes as surrogates.
        None => bytes.push(point as u8),
    }
}

/// Whether paths and stacks leave a frame out: the import system's, and the one that 3.13 and later put
/// under a constructor once its call has become hot.
pub fn is_hidden(function: &[u8], file: &[u8]) -> bool {
    file.starts_with(b"<frozen importlib")
        || file.ends_with(b"/importlib/__init__.py")
        || function == b"__init__" && file == function
}

//! Finds the interpreter, and asks it what the calling thread is running.
//!
//! A thread's own frames stand still while it is in a C function. So for the versions whose frames we know,
//! we read them without the interpreter's lock, which another thread may hold for long.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use mprof_record::python::{Layout, Memory, Step, Steps, push_character};

use super::lifetimes;
use crate::index::mix;
use crate::loader::{self, Name, Symbols};

/// The address of a Python object, or 0.
type Object = usize;

/// Longer names are cut off.
const MOST_NAME_CHARACTERS: isize = 4096;

macro_rules! interface {
    ($interface:ident { $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)* }) => {
        // An exiting interpreter unwinds the threads that ask for its lock.
        #[allow(non_snake_case)]
        struct $interface { $($name: unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?),* }

        impl $interface {
            fn load(python: &Symbols) -> Option<Self> {
                Some(Self {$($name: {
                    let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?;
                    let address = python.address_of(Name::new(name))?;
                    // SAFETY: these are the documented signatures.
                    unsafe {
                        std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?>(address)
                    }
                }),*})
            }
        }
    };
}

// These only read what they are given.
interface!(Queries {
    Py_GetVersion() -> *const c_char;
    Py_IsInitialized() -> c_int;
    PyGILState_GetThisThreadState() -> usize;
    PyCode_Addr2Line(Object, c_int) -> c_int;
    PyUnicode_GetLength(Object) -> isize;
    PyUnicode_ReadChar(Object, isize) -> u32;
});

interface!(Locking {
    PyGILState_Check() -> c_int;
    PyGILState_Ensure() -> c_int;
    PyGILState_Release(c_int);
    PyEval_GetFrame() -> Object;
    PyFrame_GetCode(Object) -> Object;
    PyFrame_GetLasti(Object) -> c_int;
    Py_DecRef(Object);
});

enum Access {
    Direct(Layout),
    /// For newer versions. Waiting for the lock could deadlock, so only a thread that holds it gets an answer.
    IfLocked(Locking),
    /// For builds without the global lock, where attaching a thread waits for no other.
    Attached(Locking),
}

pub struct Interpreter {
    queries: Queries,
    access: Access,
    code_type: Object,
    /// Where a code object holds its name and its file.
    name_offset: usize,
    file_offset: usize,
}

/// An instruction of a code object that the thread is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    code: Object,
    offset: c_int,
}

impl Position {
    /// While this stays the same, an equal position is the same code, and not a later one at its address.
    #[inline]
    pub fn lifetime(self) -> u32 {
        lifetimes::of(self.code)
    }

    #[inline]
    pub fn digest(self) -> u64 {
        mix(mix(self.code as u64).rotate_left(32) ^ self.offset as u64)
    }
}

#[derive(Clone, Copy)]
pub enum Frame {
    Code(Position),
    /// As [`Step::Entry`].
    Entry {
        on_stack: Option<usize>,
    },
}

/// A thread's frames, innermost first.
pub enum Frames {
    All(Steps<OwnMemory>),
    /// For a version whose frames we cannot read.
    Innermost(Option<Position>),
}

impl Frames {
    /// After the last frame: whether that was the outermost.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::All(steps) if steps.is_whole())
    }

    /// Whether entries say where on the native stack they lie.
    pub fn has_addresses(&self) -> bool {
        matches!(self, Self::All(steps) if steps.has_addresses())
    }
}

impl Iterator for Frames {
    type Item = Frame;

    #[inline(always)]
    fn next(&mut self) -> Option<Frame> {
        match self {
            Self::All(steps) => steps.next().map(|step| match step {
                Step::Code { code, offset } => Frame::Code(Position { code, offset }),
                Step::Entry { on_stack } => Frame::Entry { on_stack },
            }),
            Self::Innermost(position) => position.take().map(Frame::Code),
        }
    }
}

/// # Safety
/// There must be a `T` at that offset from `start`.
#[inline(always)]
unsafe fn field<T: Copy>(start: usize, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { *((start + offset) as *const T) }
}

/// Only for the frames of the calling thread.
pub struct OwnMemory;

impl Memory for OwnMemory {
    #[inline(always)]
    fn word(&mut self, address: usize) -> Option<usize> {
        // SAFETY: a thread's frames stand still while it is in a C function, and their pointers are valid.
        Some(unsafe { field(address, 0) })
    }
}

/// `version` begins as in "3.12.1".
fn minor_version(version: &CStr) -> Option<u32> {
    version.to_str().ok()?.strip_prefix("3.")?.split('.').next()?.parse().ok()
}

/// An entry of a type's table of members.
#[derive(Clone, Copy)]
#[repr(C)]
struct Member {
    name: *const c_char,
    kind: c_int,
    offset: usize,
    rest: [usize; 2],
}

/// The offsets of a type's fields, from the end of the header that every object has.
const TYPE_BASIC_SIZE: usize = 16;
const TYPE_DESTRUCTOR: usize = 32;
const TYPE_MEMBERS: usize = 224;
const USUAL_HEADER_BYTES: usize = 16;
const FREE_THREADING_MARK: Name = Name::new(c"_Py_MergeZeroLocalRefcount");

static INTERPRETER: OnceLock<Option<Interpreter>> = OnceLock::new();

impl Interpreter {
    /// Looks for the interpreter, once. Call it from code that Python has called.
    pub fn find() {
        if INTERPRETER.get().is_none() {
            loader::with_list(|list| INTERPRETER.get_or_init(|| Self::load(list)));
        }
    }

    /// Whether the object holds the interpreter. Of several, only the first is known.
    pub fn lies_in(object: &loader::Object) -> bool {
        if object
            .symbols()
            .is_none_or(|symbols| symbols.definition(const { Name::new(c"PyEval_EvalCode") }).is_none())
        {
            return false;
        }
        Self::find();
        Self::get().is_some_and(|python| object.holds(python.queries.PyCode_Addr2Line as usize))
    }

    #[inline]
    pub fn get() -> Option<&'static Self> {
        INTERPRETER.get()?.as_ref()
    }

    fn load(list: &loader::List) -> Option<Self> {
        let (python, queries) = list
            .find_map(|object| object.symbols().and_then(|python| Some((python, Queries::load(&python)?))))?;
        // The program may hold the copy of a variable that the library uses too.
        let variable =
            |name| loader::find_before_us(Name::new(name)).or_else(|| python.address_of(Name::new(name)));
        let (code_type, type_type) = (variable(c"PyCode_Type")?, variable(c"PyType_Type")?);
        // SAFETY: an object's header ends with its type. The fields of a type that follow are the same in
        // every version, and its members end with one that has no name.
        unsafe {
            let header_bytes =
                (1..6).map(|words| 8 * words).find(|end| field::<Object>(code_type, end - 8) == type_type)?;
            let fields = code_type + header_bytes;
            let members = Some(field::<usize>(fields, TYPE_MEMBERS)).filter(|&members| members != 0)?;
            let offset_of = |name: &CStr| {
                let all = (0..).map(|index| field::<Member>(members, index * size_of::<Member>()));
                let found = all
                    .take_while(|member| !member.name.is_null())
                    .find(|member| CStr::from_ptr(member.name) == name);
                found.map(|member| member.offset)
            };
            let (name_offset, file_offset) = (offset_of(c"co_name")?, offset_of(c"co_filename")?);
            let layout = minor_version(CStr::from_ptr((queries.Py_GetVersion)()))
                .and_then(|minor| Layout::of(minor, field(fields, TYPE_BASIC_SIZE)));
            let access = match layout.filter(|_| header_bytes == USUAL_HEADER_BYTES) {
                Some(layout) => Access::Direct(layout),
                None if python.definition(FREE_THREADING_MARK).is_some() => {
                    Access::Attached(Locking::load(&python)?)
                }
                None => Access::IfLocked(Locking::load(&python)?),
            };
            lifetimes::watch(fields + TYPE_DESTRUCTOR);
            Some(Self { queries, access, code_type, name_offset, file_offset })
        }
    }

    #[inline(always)]
    fn thread(&self) -> Option<usize> {
        // SAFETY: these only read.
        unsafe {
            ((self.queries.Py_IsInitialized)() != 0).then_some(())?;
            Some((self.queries.PyGILState_GetThisThreadState)()).filter(|&thread| thread != 0)
        }
    }

    /// `None` where no Python code is running, as in the call that mpi4py makes at exit.
    #[inline]
    pub fn frames(&self) -> Option<Frames> {
        let thread = self.thread()?;
        match &self.access {
            Access::Direct(layout) => Some(Frames::All(layout.steps(OwnMemory, thread))),
            // SAFETY: it only reads the thread's own state.
            Access::IfLocked(locking) if unsafe { (locking.PyGILState_Check)() } == 0 => None,
            Access::IfLocked(locking) | Access::Attached(locking) => {
                Some(Frames::Innermost(locking.position()))
            }
        }
    }

    /// Of the instructions at which the innermost frames stand.
    #[inline]
    pub fn digest(&self, most_frames: usize) -> u64 {
        let mut digest = 0_u64;
        let mut add = |code: Object, instruction: usize| {
            let lifetime = u64::from(lifetimes::of(code)).rotate_right(16);
            digest = mix(mix(digest.rotate_left(29) ^ code as u64).rotate_left(32)
                ^ instruction as u64
                ^ lifetime);
        };
        if let Access::Direct(layout) = &self.access {
            self.thread().and_then(|thread| layout.skim(OwnMemory, thread, most_frames, add));
        } else if let Some(Frames::Innermost(Some(position))) = self.frames() {
            add(position.code, position.offset as usize);
        }
        digest
    }

    /// For a position that [`Self::frames`] has just given.
    pub fn is_code(&self, position: Position) -> bool {
        // SAFETY: a frame keeps what it runs alive, and where we read frames an object's type is its second word.
        !matches!(self.access, Access::Direct(_))
            || unsafe { field::<Object>(position.code, 8) } == self.code_type
    }

    /// For such a position that is in code. It takes longer the further down that lies.
    pub fn line_number(&self, position: Position) -> u32 {
        // SAFETY: the running frame keeps its code alive.
        let number =
            || unsafe { (self.queries.PyCode_Addr2Line)(position.code, position.offset) }.max(0) as u32;
        match &self.access {
            Access::Direct(_) | Access::IfLocked(_) => number(),
            Access::Attached(locking) => locking.hold(number),
        }
    }

    /// The function and the file of such a position.
    pub fn names(&self, position: Position) -> [Vec<u8>; 2] {
        [self.name_offset, self.file_offset].map(|offset| {
            let mut bytes = Vec::new();
            // SAFETY: the running frame keeps its code alive, and with it these two strings.
            unsafe {
                let string = field(position.code, offset);
                for index in 0..(self.queries.PyUnicode_GetLength)(string).min(MOST_NAME_CHARACTERS) {
                    let point = (self.queries.PyUnicode_ReadChar)(string, index);
                    push_character(&mut bytes, point);
                }
            }
            bytes
        })
    }
}

impl Locking {
    fn hold<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the thread is one of a running interpreter, and gives the lock back as it got it.
        unsafe {
            let state = (self.PyGILState_Ensure)();
            let result = work();
            (self.PyGILState_Release)(state);
            result
        }
    }

    #[inline(never)]
    fn position(&self) -> Option<Position> {
        // SAFETY: we hold the lock, and the frame keeps its own reference to the code.
        self.hold(|| unsafe {
            let frame = Some((self.PyEval_GetFrame)()).filter(|&frame| frame != 0)?;
            let code = (self.PyFrame_GetCode)(frame);
            (self.Py_DecRef)(code);
            Some(Position { code, offset: (self.PyFrame_GetLasti)(frame) })
        })
    }
}

//! Loads OTF2's own library, and wraps the calls that write an archive. The crate's only unsafe code.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicI32, Ordering};

use anyhow::{Context, Result, bail};

const LIBRARY_VARIABLE: &str = "MPROF_OTF2_LIBRARY";
/// The names of version 3: its makers', then Debian's.
const LIBRARY_NAMES: [&str; 4] =
    ["libotf2.so.10", "libotf2.so", "libopen-trace-format2.so.10", "libopen-trace-format2.so"];

const WRITE_MODE: u8 = 0;
const POSIX_SUBSTRATE: u8 = 1;
const NO_COMPRESSION: u8 = 1;
const FLUSH: u8 = 1;
/// Each location fills a whole chunk with zeros, so the least size is the quickest.
const EVENT_CHUNK_BYTES: u64 = 256 << 10;
/// A group's members must fit into one chunk, at up to this many bytes each.
const BYTES_PER_MEMBER: u64 = 10;
const MOST_CHUNK_BYTES: u64 = 16 << 20;

type Handle = *mut c_void;
type Status = c_int;
type ErrorCallback =
    extern "C" fn(Handle, *const c_char, u64, *const c_char, Status, *const c_char, Handle) -> Status;

#[repr(C)]
struct FlushCallbacks {
    before: extern "C" fn(Handle, u8, u64, Handle, bool) -> u8,
    after: Option<extern "C" fn(Handle, u8, u64) -> u64>,
}

extern "C" fn always_flush(_: Handle, _: u8, _: u64, _: Handle, _: bool) -> u8 {
    FLUSH
}

static FLUSH_CALLBACKS: FlushCallbacks = FlushCallbacks { before: always_flush, after: None };

/// The first failure. Closing a file returns success even when the disk is full, but it comes by here.
static FAILURE: AtomicI32 = AtomicI32::new(0);

extern "C" fn note_failure(
    _: Handle,
    _: *const c_char,
    _: u64,
    _: *const c_char,
    status: Status,
    _: *const c_char,
    _: Handle,
) -> Status {
    // Negative codes are warnings.
    if status > 0 {
        FAILURE.compare_exchange(0, status, Ordering::Relaxed, Ordering::Relaxed).ok();
    }
    status
}

/// Declares the library's functions. Those of writers take only numbers, and each gets a safe method.
macro_rules! library {
    (
        plain { $($plain:ident = $plain_symbol:literal ($($plain_type:ty),*) -> $result:ty;)* }
        events { $($event:ident = $event_symbol:literal ($($field:ident: $field_type:ty),*);)* }
        definitions { $($definition:ident = $definition_symbol:literal ($($part:ident: $part_type:ty),*);)* }
    ) => {
        pub struct Library {
            $($plain: unsafe extern "C" fn($($plain_type),*) -> $result,)*
            $($event: unsafe extern "C" fn(Handle, Handle, u64, $($field_type),*) -> Status,)*
            $($definition: unsafe extern "C" fn(Handle, $($part_type),*) -> Status,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn load_from(name: &OsString) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of OTF2 3's headers. Version 2 lacks some symbols, so it fails.
                unsafe {
                    let loaded = libloading::Library::new(name)?;
                    Ok(Self {
                        $($plain: *loaded.get(concat!("OTF2_", $plain_symbol).as_bytes())?,)*
                        $($event: *loaded.get(concat!("OTF2_EvtWriter_", $event_symbol).as_bytes())?,)*
                        $($definition: *loaded.get(concat!("OTF2_GlobalDefWriter_Write", $definition_symbol).as_bytes())?,)*
                        _loaded: loaded,
                    })
                }
            }
        }

        #[allow(clippy::too_many_arguments)]
        impl Events<'_> {
            $(pub fn $event(&mut self, time: u64, $($field: $field_type),*) -> Result<()> {
                let Archive { library, attributes, .. } = self.archive;
                // SAFETY: the writer and the list are open while `self` lives.
                library.check(unsafe { (library.$event)(self.writer.as_ptr(), attributes.as_ptr(), time, $($field),*) })
            })*
        }

        #[allow(clippy::too_many_arguments)]
        impl Definitions<'_> {
            $(pub fn $definition(&self, $($part: $part_type),*) -> Result<()> {
                // SAFETY: the writer is open while its archive is.
                self.library.check(unsafe { (self.library.$definition)(self.writer.as_ptr(), $($part),*) })
            })*
        }
    };
}

library! {
    plain {
        describe = "Error_GetDescription"(Status) -> *const c_char;
        on_error = "Error_RegisterCallback"(ErrorCallback, Handle) -> Handle;
        open = "Archive_Open"(*const c_char, *const c_char, u8, u64, u64, u8, u8) -> Handle;
        close = "Archive_Close"(Handle) -> Status;
        set_flush = "Archive_SetFlushCallbacks"(Handle, *const FlushCallbacks, Handle) -> Status;
        set_serial = "Archive_SetSerialCollectiveCallbacks"(Handle) -> Status;
        set_creator = "Archive_SetCreator"(Handle, *const c_char) -> Status;
        open_event_files = "Archive_OpenEvtFiles"(Handle) -> Status;
        close_event_files = "Archive_CloseEvtFiles"(Handle) -> Status;
        event_writer = "Archive_GetEvtWriter"(Handle, u64) -> Handle;
        count_events = "EvtWriter_GetNumberOfEvents"(Handle, *mut u64) -> Status;
        close_event_writer = "Archive_CloseEvtWriter"(Handle, Handle) -> Status;
        open_local_files = "Archive_OpenDefFiles"(Handle) -> Status;
        close_local_files = "Archive_CloseDefFiles"(Handle) -> Status;
        local_writer = "Archive_GetDefWriter"(Handle, u64) -> Handle;
        close_local_writer = "Archive_CloseDefWriter"(Handle, Handle) -> Status;
        global_writer = "Archive_GetGlobalDefWriter"(Handle) -> Handle;
        write_string = "GlobalDefWriter_WriteString"(Handle, u32, *const c_char) -> Status;
        write_group = "GlobalDefWriter_WriteGroup"(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> Status;
        new_attributes = "AttributeList_New"() -> Handle;
        delete_attributes = "AttributeList_Delete"(Handle) -> Status;
        add_number = "AttributeList_AddUint64"(Handle, u32, u64) -> Status;
        add_string = "AttributeList_AddStringRef"(Handle, u32, u32) -> Status;
        add_calling_context = "AttributeList_AddCallingContextRef"(Handle, u32, u32) -> Status;
    }
    events {
        enter = "Enter"(region: u32);
        leave = "Leave"(region: u32);
        send = "MpiSend"(to: u32, communicator: u32, tag: u32, bytes: u64);
        begin_send = "MpiIsend"(to: u32, communicator: u32, tag: u32, bytes: u64, request: u64);
        end_send = "MpiIsendComplete"(request: u64);
        receive = "MpiRecv"(from: u32, communicator: u32, tag: u32, bytes: u64);
        begin_receive = "MpiIrecvRequest"(request: u64);
        end_receive = "MpiIrecv"(from: u32, communicator: u32, tag: u32, bytes: u64, request: u64);
        enter_collective = "MpiCollectiveBegin"();
        leave_collective = "MpiCollectiveEnd"(operation: u8, communicator: u32, root: u32, sent: u64, received: u64);
        begin_collective = "NonBlockingCollectiveRequest"(request: u64);
        end_collective = "NonBlockingCollectiveComplete"
            (operation: u8, communicator: u32, root: u32, sent: u64, received: u64, request: u64);
    }
    definitions {
        clock = "ClockProperties"(ticks_per_second: u64, first_tick: u64, length: u64, unix_ns: u64);
        attribute = "Attribute"(id: u32, name: u32, description: u32, kind: u8);
        node = "SystemTreeNode"(id: u32, name: u32, class: u32, parent: u32);
        process = "LocationGroup"(id: u32, name: u32, kind: u8, node: u32, creator: u32);
        location = "Location"(id: u64, name: u32, kind: u8, events: u64, process: u32);
        region = "Region"(
            id: u32, name: u32, canonical_name: u32, description: u32, role: u8, paradigm: u8, flags: u32,
            file: u32, first_line: u32, last_line: u32
        );
        source_line = "SourceCodeLocation"(id: u32, file: u32, line: u32);
        calling_context = "CallingContext"(id: u32, region: u32, source_line: u32, parent: u32);
        communicator = "Comm"(id: u32, name: u32, group: u32, parent: u32, flags: u32);
        intercommunicator = "InterComm"(id: u32, name: u32, one: u32, other: u32, common: u32, flags: u32);
    }
}

impl Library {
    pub fn load() -> Result<Self> {
        if let Some(name) = std::env::var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty()) {
            return Self::load_from(&name).or_else(|error| {
                bail!(
                    "cannot load OTF2's library: {error}; set {LIBRARY_VARIABLE} to the libotf2.so of OTF2 3"
                )
            });
        }
        LIBRARY_NAMES.iter().find_map(|name| Self::load_from(&name.into()).ok()).with_context(|| {
            format!(
                "--format otf2 needs the library of OTF2 3, which was not found; install it (otf2-tools on \
                 Debian and Ubuntu), load its module, or set {LIBRARY_VARIABLE} to its path. \
                 --format perfetto needs nothing"
            )
        })
    }

    fn check(&self, status: Status) -> Result<()> {
        let Some(failure) = [FAILURE.load(Ordering::Relaxed), status].into_iter().find(|&code| code != 0)
        else {
            return Ok(());
        };
        // SAFETY: the library describes every code with a static C string.
        bail!("{}", unsafe { CStr::from_ptr((self.describe)(failure)) }.to_string_lossy())
    }

    fn handle(&self, handle: Handle) -> Result<NonNull<c_void>> {
        self.check(0)?;
        NonNull::new(handle).context("OTF2's library failed")
    }
}

/// After a failure it is left open, since closing would only try the failed writes again.
pub struct Archive<'a> {
    library: &'a Library,
    archive: NonNull<c_void>,
    /// For the next event, which empties it.
    attributes: NonNull<c_void>,
}

pub struct Events<'a> {
    archive: &'a Archive<'a>,
    writer: NonNull<c_void>,
}

pub struct Definitions<'a> {
    library: &'a Library,
    writer: NonNull<c_void>,
    archive: PhantomData<&'a Archive<'a>>,
}

impl<'a> Archive<'a> {
    pub fn create(library: &'a Library, folder: &Path, name: &Path, ranks: usize) -> Result<Self> {
        let (folder, name) =
            (CString::new(folder.as_os_str().as_bytes())?, CString::new(name.as_os_str().as_bytes())?);
        let chunk = (ranks as u64 * BYTES_PER_MEMBER).clamp(EVENT_CHUNK_BYTES, MOST_CHUNK_BYTES);
        FAILURE.store(0, Ordering::Relaxed);
        // SAFETY: the strings outlive the calls, the callbacks are static, and each handle is checked.
        unsafe {
            (library.on_error)(note_failure, null_mut());
            let (folder, name) = (folder.as_ptr(), name.as_ptr());
            let opened = (library.open)(
                folder,
                name,
                WRITE_MODE,
                EVENT_CHUNK_BYTES,
                chunk,
                POSIX_SUBSTRATE,
                NO_COMPRESSION,
            );
            let archive = library.handle(opened)?;
            library.check((library.set_flush)(opened, &FLUSH_CALLBACKS, null_mut()))?;
            library.check((library.set_serial)(opened))?;
            library.check((library.set_creator)(opened, c"mprof".as_ptr()))?;
            library.check((library.open_event_files)(opened))?;
            library.check((library.open_local_files)(opened))?;
            Ok(Self { library, archive, attributes: library.handle((library.new_attributes)())? })
        }
    }

    /// Lets `write` write all events of a location, and returns its result and their number.
    pub fn location<T>(&mut self, id: u64, write: impl FnOnce(&mut Events) -> Result<T>) -> Result<(T, u64)> {
        let (library, archive) = (self.library, self.archive.as_ptr());
        // SAFETY: the archive is open.
        let writer = library.handle(unsafe { (library.event_writer)(archive, id) })?;
        let (result, mut count) = (write(&mut Events { archive: self, writer })?, 0);
        // SAFETY: each writer is closed once, after its last use.
        unsafe {
            library.check((library.count_events)(writer.as_ptr(), &mut count))?;
            library.check((library.close_event_writer)(archive, writer.as_ptr()))?;
            // Readers expect a file of local definitions, even an empty one.
            let local = library.handle((library.local_writer)(archive, id))?;
            library.check((library.close_local_writer)(archive, local.as_ptr()))?;
        }
        Ok((result, count))
    }

    /// Lets `define` write the global definitions, and closes the archive.
    pub fn finish(self, define: impl FnOnce(&Definitions) -> Result<()>) -> Result<()> {
        let (library, archive) = (self.library, self.archive.as_ptr());
        // SAFETY: the archive is open, and all its locations are closed.
        let writer = unsafe {
            library.check((library.close_event_files)(archive))?;
            library.check((library.close_local_files)(archive))?;
            library.handle((library.global_writer)(archive))?
        };
        define(&Definitions { library, writer, archive: PhantomData })?;
        // SAFETY: nothing uses the list or the archive again.
        unsafe {
            library.check((library.delete_attributes)(self.attributes.as_ptr()))?;
            library.check((library.close)(archive))
        }
    }
}

impl Events<'_> {
    pub fn attach_number(&mut self, attribute: u32, value: u64) -> Result<()> {
        let Archive { library, attributes, .. } = self.archive;
        // SAFETY: the list is open while the archive is.
        library.check(unsafe { (library.add_number)(attributes.as_ptr(), attribute, value) })
    }

    pub fn attach_string(&mut self, attribute: u32, string: u32) -> Result<()> {
        let Archive { library, attributes, .. } = self.archive;
        // SAFETY: the list is open while the archive is.
        library.check(unsafe { (library.add_string)(attributes.as_ptr(), attribute, string) })
    }

    pub fn attach_calling_context(&mut self, attribute: u32, context: u32) -> Result<()> {
        let Archive { library, attributes, .. } = self.archive;
        // SAFETY: the list is open while the archive is.
        library.check(unsafe { (library.add_calling_context)(attributes.as_ptr(), attribute, context) })
    }
}

impl Definitions<'_> {
    pub fn string(&self, id: u32, text: &str) -> Result<()> {
        let text = CString::new(text.replace('\0', "\u{fffd}"))?;
        // SAFETY: the writer is open, and the text outlives the call.
        self.library.check(unsafe { (self.library.write_string)(self.writer.as_ptr(), id, text.as_ptr()) })
    }

    pub fn group(&self, id: u32, name: u32, kind: u8, paradigm: u8, members: &[u64]) -> Result<()> {
        let (writer, count) = (self.writer.as_ptr(), u32::try_from(members.len())?);
        // SAFETY: the writer is open, and `count` members lie at the pointer.
        self.library.check(unsafe {
            (self.library.write_group)(writer, id, name, kind, paradigm, 0, count, members.as_ptr())
        })
    }
}

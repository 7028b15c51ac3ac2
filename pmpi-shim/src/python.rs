//! Finds the Python line behind a call from mpi4py, through the stable interface of CPython 3.9 and later.
//!
//! mpi4py releases the interpreter's lock around its calls, so we take it again for a moment.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::loader;

type Object = *mut c_void;

macro_rules! interface {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        // An exiting interpreter unwinds the threads that ask for its lock.
        #[allow(non_snake_case)]
        struct Interface { $($name: unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?),* }

        impl Interface {
            fn load() -> Option<Self> {
                Some(Self {$($name: {
                    let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?;
                    let address = loader::find_global(name)?;
                    // SAFETY: these are the documented signatures.
                    unsafe {
                        std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?>(address)
                    }
                }),*})
            }
        }
    };
}

interface! {
    Py_IsInitialized() -> c_int;
    PyGILState_GetThisThreadState() -> Object;
    PyGILState_Ensure() -> c_int;
    PyGILState_Release(c_int);
    PyEval_GetFrame() -> Object;
    PyFrame_GetCode(Object) -> Object;
    PyFrame_GetLineNumber(Object) -> c_int;
    PyObject_GetAttrString(Object, *const c_char) -> Object;
    PyUnicode_EncodeFSDefault(Object) -> Object;
    PyBytes_AsString(Object) -> *const c_char;
    PyErr_Fetch(*mut Object, *mut Object, *mut Object);
    PyErr_Restore(Object, Object, Object);
    Py_IncRef(Object);
    Py_DecRef(Object);
}

/// The line that a thread is running. It holds the interpreter's lock until it is dropped.
pub struct Line {
    python: &'static Interface,
    lock_state: c_int,
    code: Object,
    pub number: u32,
}

impl Line {
    /// `None` where no Python code is running, as in the call that mpi4py makes at exit.
    pub fn current() -> Option<Self> {
        static INTERFACE: OnceLock<Option<Interface>> = OnceLock::new();
        if INTERFACE.get().is_none() {
            let _ = INTERFACE.set(Interface::load());
        }
        let python = INTERFACE.get()?.as_ref()?;
        // SAFETY: the first two calls need no lock, and the others are made under it.
        unsafe {
            if (python.Py_IsInitialized)() == 0 || (python.PyGILState_GetThisThreadState)().is_null() {
                return None;
            }
            let lock_state = (python.PyGILState_Ensure)();
            let mut line = Self { python, lock_state, code: std::ptr::null_mut(), number: 0 };
            let frame = Some((python.PyEval_GetFrame)()).filter(|frame| !frame.is_null())?;
            line.code = (python.PyFrame_GetCode)(frame);
            line.number = (python.PyFrame_GetLineNumber)(frame).max(0) as u32;
            Some(line)
        }
    }

    /// Differs from every return address, and from the key of any other line that has been described.
    pub fn key(&self) -> usize {
        1 << 63 | (self.code.addr() >> 4 & ((1 << 44) - 1)) << 19 | self.number as usize & ((1 << 19) - 1)
    }

    /// The function and the file. The code is kept alive from now on, so that its address is not reused.
    pub fn describe(&self) -> (Vec<u8>, Vec<u8>) {
        let python = self.python;
        let mut error = [std::ptr::null_mut(); 3];
        // SAFETY: we hold the lock and a reference to the code. The program's pending error is put back.
        unsafe {
            let attribute = |name: &CStr| {
                let text = (python.PyObject_GetAttrString)(self.code, name.as_ptr());
                let bytes = if text.is_null() { text } else { (python.PyUnicode_EncodeFSDefault)(text) };
                let copy = (!bytes.is_null())
                    .then(|| CStr::from_ptr((python.PyBytes_AsString)(bytes)).to_bytes().to_vec());
                (python.Py_DecRef)(bytes);
                (python.Py_DecRef)(text);
                copy.unwrap_or_default()
            };
            (python.Py_IncRef)(self.code);
            (python.PyErr_Fetch)(&mut error[0], &mut error[1], &mut error[2]);
            let names = (attribute(c"co_name"), attribute(c"co_filename"));
            (python.PyErr_Restore)(error[0], error[1], error[2]);
            names
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        // SAFETY: we hold the lock, and own the reference, which may be null.
        unsafe {
            (self.python.Py_DecRef)(self.code);
            (self.python.PyGILState_Release)(self.lock_state);
        }
    }
}

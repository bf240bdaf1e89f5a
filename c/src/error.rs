//! Turns errors and panics into a code, and a message that the thread can ask for.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::LocalKey;
use trifactor::{Error, Result};

/// Why a call failed. A numerical failure is no error, but a status of that matrix.
#[derive(Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Code {
    /// The call succeeded.
    None = 0,
    /// The names, layouts, settings or pointers do not describe a job.
    Invalid = 1,
    /// The device is absent, or cannot run the kernels.
    Unavailable = 2,
    /// The job does not fit in memory.
    OutOfMemory = 3,
    /// The driver or the emulator reported a fault.
    Device = 4,
    /// A fault in trifactor itself.
    Internal = 5,
}

/// A string that C may read until it is replaced.
pub type Message = RefCell<CString>;

thread_local!(static LAST_ERROR: Message = Message::default());

/// The message of this thread's latest error, or "" if it has had none. The text lasts until its next error.
#[unsafe(no_mangle)]
pub extern "C" fn trifactor_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs `work`, and lets no panic out.
pub fn guard(work: impl FnOnce() -> Result<()>) -> Code {
    let (code, message) = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return Code::None,
        Ok(Err(error)) => (code_of(&error), error.to_string()),
        Err(panic) => {
            let words = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            (Code::Internal, format!("a fault in trifactor: {}", words.unwrap_or("a panic")))
        }
    };
    keep(&LAST_ERROR, &message);
    code
}

fn code_of(error: &Error) -> Code {
    match error {
        Error::Invalid(_) => Code::Invalid,
        Error::Unavailable(_) => Code::Unavailable,
        Error::OutOfMemory { .. } => Code::OutOfMemory,
        Error::Device(_) => Code::Device,
        _ => Code::Internal,
    }
}

/// Stores `text` in `place`, and gives its address. A C++ destructor may call us once the thread's places are gone.
pub fn keep(place: &'static LocalKey<Message>, text: &str) -> *const c_char {
    let store = |message: &Message| {
        message.replace(c_string(text));
        message.borrow().as_ptr()
    };
    place.try_with(store).unwrap_or(c"".as_ptr())
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::CStr;

    fn last_error() -> String {
        // SAFETY: the text is copied before the next error.
        unsafe { CStr::from_ptr(trifactor_last_error()) }.to_str().unwrap().into()
    }

    #[test]
    fn a_panic_is_an_error_of_its_own_thread() {
        assert_eq!(guard(|| panic!("planted")), Code::Internal);
        assert_eq!(last_error(), "a fault in trifactor: planted");
        let index = std::hint::black_box(3);
        assert_eq!(guard(|| panic!("at\0{index}")), Code::Internal);
        assert_eq!(last_error(), "a fault in trifactor: at 3");
        assert_eq!(std::thread::spawn(last_error).join().unwrap(), "");
    }
}

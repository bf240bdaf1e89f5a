//! One call from XLA: its buffers and attributes, and what XLA lends for it.

use super::abi::{self, Head, Status};
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use trifactor::{DataType, Error};

/// Why a call failed.
pub enum Failure {
    Ours(Error),
    /// XLA refused something. Its error goes back to it.
    Xla(Status),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Ours(error)
    }
}

/// A row-major array on the call's device.
pub struct Buffer<'a> {
    pub data_type: DataType,
    pub shape: &'a [i64],
    pub address: usize,
}

#[derive(Clone, Copy)]
pub struct Frame<'a>(&'a abi::CallFrame);

impl<'a> Frame<'a> {
    /// The call, or `None` if XLA only asks about the handler, in which case this answers it.
    ///
    /// # Safety
    /// XLA has passed `raw` to a handler that has not yet returned. Every other method rests on this.
    pub unsafe fn open(raw: &'a abi::CallFrame) -> Option<Frame<'a>> {
        let extension = raw.head.extension_start;
        // SAFETY: the caller's promise. An extension is of the struct that its kind names.
        unsafe {
            if extension.as_ref().is_none_or(|extension| extension.kind != abi::EXTENSION_METADATA) {
                return Some(Frame(raw));
            }
            // XLA refuses a handler that is newer than itself, and in time one that is much older.
            let (oldest, newest) = abi::MINOR_VERSIONS.into_inner();
            let minor = raw.api.as_ref().map_or(oldest, |api| api.api_version.minor.clamp(oldest, newest));
            let metadata = &mut *(*extension.cast::<abi::MetadataExtension>()).metadata;
            metadata.api_version = abi::ApiVersion { head: Head::of::<abi::ApiVersion>(), major: 0, minor };
            // XLA must not record the call in a graph of its own, which would outlive the workspace.
            metadata.traits = 0;
        }
        None
    }

    pub fn inputs(self) -> Result<Vec<Buffer<'a>>, Error> {
        buffers(&self.0.args)
    }

    pub fn outputs(self) -> Result<Vec<Buffer<'a>>, Error> {
        buffers(&self.0.rets)
    }

    /// The names and values of the attributes, in the order of their names.
    pub fn attributes(self) -> Result<Vec<(String, String)>, Error> {
        let abi::Attrs { size, kinds, names, values, .. } = self.0.attrs;
        // SAFETY: XLA's arrays and spans have the lengths that it gives.
        let text = |span: *const abi::ByteSpan| unsafe { String::from_utf8_lossy(slice((*span).ptr, (*span).len)) };
        let attribute = |index| unsafe {
            let name = text(*names.add(index)).into_owned();
            match *kinds.add(index) {
                abi::KIND_STRING => Ok((name, text(*values.add(index)).into_owned())),
                _ => Err(Error::Invalid(format!("the attribute {name} is not a string"))),
            }
        };
        (0..size as usize).map(attribute).collect()
    }

    /// The GPU's number, as CUDA counts them.
    pub fn ordinal(self) -> Result<usize, Failure> {
        self.get(self.api().device_ordinal_get, 0).map(|ordinal| ordinal as usize)
    }

    /// The `CUstream`. It belongs to the GPU's primary context.
    pub fn stream(self) -> Result<*mut c_void, Failure> {
        self.get(self.api().stream_get, null_mut())
    }

    /// Lends `work` a workspace from XLA's pool of GPU memory.
    ///
    /// XLA hands out freed memory in the order of its stream, so the work need only be put on that, and not finished.
    pub fn with_workspace(
        self,
        bytes: usize,
        work: impl FnOnce(*mut c_void) -> Result<(), Error>,
    ) -> Result<(), Failure> {
        /// What a plan needs, and the most that XLA may be asked for.
        const ALIGNMENT: [usize; 2] = [256, 16];
        if bytes == 0 {
            return Ok(work(null_mut())?);
        }
        let (context, [needed, alignment]) = (self.0.context, ALIGNMENT);
        let size = bytes + needed - alignment;
        let head = Head::of::<abi::AllocateArgs>();
        let mut allocation = abi::AllocateArgs { head, context, size, alignment, data: null_mut() };
        ask(self.api().device_memory_allocate, &mut allocation)?;
        let data = allocation.data;
        let worked = work(data.map_addr(|address| address.next_multiple_of(needed)));
        let mut release = abi::FreeArgs { head: Head::of::<abi::FreeArgs>(), context, size, data };
        let freed = ask(self.api().device_memory_free, &mut release);
        if let (Err(_), &Err(Failure::Xla(error))) = (&worked, &freed) {
            let mut unreported = abi::ErrorDestroyArgs { head: Head::of::<abi::ErrorDestroyArgs>(), error };
            // SAFETY: the error is ours, and is not used again.
            unsafe { (self.api().error_destroy)(&mut unreported) };
        }
        worked?;
        freed
    }

    /// What the handler returns for `failure`.
    pub fn report(self, failure: Failure) -> Status {
        let error = match failure {
            Failure::Ours(error) => error,
            Failure::Xla(status) => return status,
        };
        let code = match error {
            Error::Invalid(_) => abi::INVALID_ARGUMENT,
            Error::Unavailable(_) => abi::FAILED_PRECONDITION,
            Error::OutOfMemory { .. } => abi::RESOURCE_EXHAUSTED,
            _ => abi::INTERNAL,
        };
        let message = CString::new(format!("trifactor: {error}").replace('\0', " ")).unwrap_or_default();
        let mut args =
            abi::ErrorCreateArgs { head: Head::of::<abi::ErrorCreateArgs>(), message: message.as_ptr(), code };
        // SAFETY: XLA copies the message.
        unsafe { (self.api().error_create)(&mut args) }
    }

    fn get<T>(self, function: abi::Function<abi::GetArgs<T>>, answer: T) -> Result<T, Failure> {
        let mut args = abi::GetArgs { head: Head::of::<abi::GetArgs<T>>(), context: self.0.context, answer };
        ask(function, &mut args).map(|()| args.answer)
    }

    fn api(self) -> &'a abi::Api {
        // SAFETY: the frame of a call has XLA's functions.
        unsafe { &*self.0.api }
    }
}

fn ask<Args>(function: abi::Function<Args>, args: &mut Args) -> Result<(), Failure> {
    // SAFETY: the function is XLA's, and its arguments name the context of a call that has not returned.
    let status = unsafe { function(args) };
    if status.is_null() { Ok(()) } else { Err(Failure::Xla(status)) }
}

fn buffers(list: &abi::Buffers) -> Result<Vec<Buffer<'_>>, Error> {
    // SAFETY: XLA's arrays have the lengths that it gives, and a value is of the struct that its kind names.
    let buffer = |index| unsafe {
        let raw = (*list.kinds.add(index) == abi::KIND_BUFFER).then(|| &**list.values.add(index))?;
        let data_type = match raw.dtype {
            abi::TYPE_F32 => DataType::F32,
            abi::TYPE_F64 => DataType::F64,
            abi::TYPE_C64 => DataType::C64,
            abi::TYPE_C128 => DataType::C128,
            abi::TYPE_S32 => DataType::I32,
            abi::TYPE_S64 => DataType::I64,
            _ => return None,
        };
        Some(Buffer { data_type, shape: slice(raw.dims, raw.rank as usize), address: raw.data as usize })
    };
    let all: Option<_> = (0..list.size as usize).map(buffer).collect();
    all.ok_or_else(|| {
        Error::Invalid("every operand must be an array of f32, f64, complex64, complex128, i32 or i64".into())
    })
}

/// # Safety
/// `first` is the first of `count` values that outlive the result. It may be null if there are none.
unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

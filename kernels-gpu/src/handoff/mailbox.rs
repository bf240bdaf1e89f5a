//! Passes single numbers between blocks, with no fence.

use crate::hw::global::Global;
use crate::hw::thread::back_off;
use crate::hw::warp::warp_any;
use crate::tile::{Element, Scalar};

/// Room for one number, each part of which is written and read whole. Zero bits mean that a part has yet to arrive, so
/// +0 arrives as −0.
#[derive(Clone, Copy)]
pub struct Mailbox<T>(pub Global<T>);

/// What one look into a [`Mailbox`] found.
#[derive(Clone, Copy)]
pub struct Message<T>(pub T);

impl<T: Element> Mailbox<T> {
    #[track_caller]
    pub fn send_if(self, wanted: bool, value: T) {
        let marked = |part: T::Real| if part == T::Real::ZERO { -T::Real::ZERO } else { part };
        self.put_if(wanted, T::of_parts(marked(value.real_part()), marked(value.imaginary_part())));
    }

    /// Looks once, without waiting. Unless `wanted`, it touches nothing and finds nothing.
    #[track_caller]
    pub fn look_if(self, wanted: bool) -> Message<T> {
        let real = self.0.cast::<T::Real>().peek_if(wanted);
        Message(T::of_parts(real, if T::IS_COMPLEX { self.second_part().peek_if(wanted) } else { real }))
    }

    /// Empties a mailbox whose number has arrived, for the next launch.
    #[track_caller]
    pub fn empty_if(self, wanted: bool) {
        self.put_if(wanted, T::ZERO);
    }

    #[track_caller]
    fn put_if(self, wanted: bool, value: T) {
        self.0.cast().post_if(wanted, value.real_part());
        if T::IS_COMPLEX {
            self.second_part().post_if(wanted, value.imaginary_part());
        }
    }

    fn second_part(self) -> Global<T::Real> {
        self.0.cast().offset(1)
    }
}

impl<T: Element> Message<T> {
    pub fn is_empty(self) -> bool {
        let is_empty = |part: T::Real| (part == T::Real::ZERO) & (T::Real::ONE.with_sign_of(part) > T::Real::ZERO);
        is_empty(self.0.real_part()) | (T::IS_COMPLEX & is_empty(self.0.imaginary_part()))
    }
}

/// Replaces `seen` by another `look` into mailboxes, until no lane of this warp finds that it `lacks` anything.
#[track_caller]
pub fn poll<S>(mut seen: S, lacks: impl Fn(&S) -> bool, look: impl Fn() -> S) -> S {
    let mut attempts = 0;
    while warp_any(lacks(&seen)) {
        back_off(attempts);
        (seen, attempts) = (look(), attempts + 1);
    }
    seen
}

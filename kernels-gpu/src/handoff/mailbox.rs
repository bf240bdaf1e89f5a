//! Passes single numbers between blocks, with no fence.

use crate::hw::global::Global;
use crate::hw::thread::back_off;
use crate::hw::warp::warp_any;
use crate::tile::Scalar;

/// Room for one number, which is written and read whole. Zero bits mean that it is empty, so +0 arrives as −0.
#[derive(Clone, Copy)]
pub struct Mailbox<T>(pub Global<T>);

/// What one look into a [`Mailbox`] found.
#[derive(Clone, Copy)]
pub struct Message<T>(pub T);

impl<T: Scalar> Mailbox<T> {
    #[track_caller]
    pub fn send_if(self, wanted: bool, value: T) {
        self.0.post_if(wanted, if value == T::ZERO { -T::ZERO } else { value });
    }

    /// Looks once, without waiting. Unless `wanted`, it touches nothing and finds nothing.
    #[track_caller]
    pub fn look_if(self, wanted: bool) -> Message<T> {
        Message(self.0.peek_if(wanted))
    }

    /// Empties a mailbox whose number has arrived, for the next launch.
    #[track_caller]
    pub fn empty_if(self, wanted: bool) {
        self.0.post_if(wanted, T::ZERO);
    }
}

impl<T: Scalar> Message<T> {
    pub fn is_empty(self) -> bool {
        (self.0 == T::ZERO) & (T::ONE.with_sign_of(self.0) > T::ZERO)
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

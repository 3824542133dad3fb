//! The one call that is made for every event. It is bare Node-API, since the checks and allocations of a
//! generated method cost more than the copy itself.

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use napi::bindgen_prelude::Uint32Array;
use napi::{Env, Result, Unknown, check_status, sys};

use crate::engine::Handle;
use crate::engine::packet::{Slab, Width};

/// The encoder's array starts with three words: where the tape ends, the length of its text, and the flags below.
const HEADER_WORDS: usize = 3;
const URGENT: u32 = 1;
const ALTERED: u32 = 2;
const EMISSION: u32 = 4;
/// The text has a character above U+00FF.
const WIDE: u32 = 8;

struct Sender {
    handle: Rc<Handle>,
    /// The array of `lib/encoder.js`. User code never gets hold of it, so its buffer is never detached.
    words: Uint32Array,
    slab: RefCell<Slab>,
}

pub fn function(env: &Env, handle: Rc<Handle>, words: Uint32Array) -> Result<Unknown<'_>> {
    let sender = Box::into_raw(Box::new(Sender { handle, words, slab: RefCell::default() })).cast();
    let (env, mut function) = (env.raw(), null_mut());
    // SAFETY: `sender` stays valid until `release` runs, which is after the function can last be called.
    unsafe {
        check_status!(sys::napi_create_function(
            env,
            c"send".as_ptr(),
            4,
            Some(send),
            sender,
            &raw mut function
        ))?;
        check_status!(sys::napi_add_finalizer(env, function, sender, Some(release), null_mut(), null_mut()))?;
        Ok(Unknown::from_raw_unchecked(env, function))
    }
}

unsafe extern "C" fn release(_: sys::napi_env, sender: *mut c_void, _: *mut c_void) {
    // SAFETY: it is the box that `function` made, and is released once.
    drop(unsafe { Box::from_raw(sender.cast::<Sender>()) });
}

unsafe extern "C" fn send(env: sys::napi_env, call: sys::napi_callback_info) -> sys::napi_value {
    let (mut count, mut text, mut sender) = (1, null_mut(), null_mut());
    // SAFETY: there is room for the one argument that is asked for; the data is the `Sender` of `function`.
    let sender = unsafe {
        sys::napi_get_cb_info(env, call, &raw mut count, &raw mut text, null_mut(), &raw mut sender);
        sender.cast::<Sender>().as_ref()
    };
    if let Some(sender) = sender
        && !matches!(catch_unwind(AssertUnwindSafe(|| sender.send(env, text))), Ok(Some(())))
    {
        sender.handle.context.counts.refused_events.fetch_add(1, Relaxed);
    }
    null_mut()
}

impl Sender {
    #[inline]
    fn send(&self, env: sys::napi_env, text: sys::napi_value) -> Option<()> {
        let &[end, units, flags] = self.words.first_chunk::<HEADER_WORDS>()?;
        let (tape, units) = (self.words.get(HEADER_WORDS..end as usize)?, units as usize);
        let width = if flags & WIDE == 0 { Width::Latin1 } else { Width::Utf16 };
        let fill = |room: *mut u8| {
            let (mut written, size) = (0, units + 1);
            let count = &raw mut written;
            // SAFETY: `room` holds `units` and a terminator, which is all that napi is told it may write.
            unsafe {
                match width {
                    Width::Latin1 => sys::napi_get_value_string_latin1(env, text, room.cast(), size, count),
                    Width::Utf16 => sys::napi_get_value_string_utf16(env, text, room.cast(), size, count),
                }
            };
            written
        };
        // SAFETY: napi reports how much it wrote, and writes nothing if the call fails.
        let mut packet = unsafe { self.slab.borrow_mut().packet(tape, units, width, fill) };
        packet.is_emission = flags & EMISSION != 0;
        if flags & ALTERED != 0 {
            self.handle.context.counts.altered_events.fetch_add(1, Relaxed);
        }
        self.handle.producer.send(packet, flags & URGENT != 0);
        Some(())
    }
}

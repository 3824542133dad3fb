//! An encoded event (a tape, see `observe_capture::tape`) on its way to the engine. Packets are cut from larger shared buffers,
//! the slabs, since an allocation that one thread makes and another frees is slow for both.

use bytes::{Buf, BytesMut};
use observe_capture::tape::Units;

use crate::clock::now_ms;

const SLAB_BYTES: usize = 64 << 10;
/// A larger packet is allocated by itself, so that little of a slab goes unused.
const MAX_SHARED_BYTES: usize = SLAB_BYTES / 8;
const WORD_BYTES: usize = size_of::<u32>();

/// The size of each unit of a text, in bytes.
#[derive(Clone, Copy)]
pub enum Width {
    Latin1 = 1,
    Utf16 = 2,
}

/// A tape as JS wrote it: its words, then its text.
pub struct Packet {
    pub ts: i64,
    /// Whether its payload is an emission that the harness publishes.
    pub is_emission: bool,
    width: Width,
    word_bytes: usize,
    bytes: BytesMut,
}

impl Packet {
    pub fn words(&self) -> &[u32] {
        bytemuck::cast_slice(&self.bytes[..self.word_bytes])
    }

    pub fn text(&self) -> Units<'_> {
        let text = &self.bytes[self.word_bytes..];
        match self.width {
            Width::Latin1 => Units::Latin1(text),
            Width::Utf16 => Units::Utf16(bytemuck::cast_slice(text)),
        }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

/// The unused rest of the latest slab.
#[derive(Default)]
pub struct Slab(BytesMut);

impl Slab {
    /// Builds a packet. `fill` gets aligned room for `units + 1` units of text, and returns how many it wrote.
    ///
    /// # Safety
    /// `fill` must write that many units from the start of the room, and none past its end.
    #[inline]
    pub unsafe fn packet(
        &mut self,
        words: &[u32],
        units: usize,
        width: Width,
        fill: impl FnOnce(*mut u8) -> usize,
    ) -> Packet {
        let words: &[u8] = bytemuck::cast_slice(words);
        let size = WORD_BYTES + words.len() + (units + 1) * width as usize;
        let mut own;
        let room = if size > MAX_SHARED_BYTES {
            own = BytesMut::with_capacity(size);
            &mut own
        } else {
            if self.0.capacity() < size && !self.0.try_reclaim(size) {
                self.0 = BytesMut::with_capacity(SLAB_BYTES);
            }
            &mut self.0
        };
        let padding = room.as_ptr().align_offset(WORD_BYTES);
        room.extend_from_slice(&[0; WORD_BYTES]);
        room.truncate(padding);
        room.advance(padding);
        room.extend_from_slice(words);
        let written = fill(room.spare_capacity_mut().as_mut_ptr().cast()).min(units);
        // SAFETY: `fill` wrote this much right after the words, within the room that was made for it.
        unsafe { room.set_len(words.len() + written * width as usize) };
        Packet { ts: now_ms(), is_emission: false, width, word_bytes: words.len(), bytes: room.split() }
    }

    #[cfg(test)]
    pub fn packet_of<Unit: bytemuck::Pod>(&mut self, words: &[u32], text: &[Unit]) -> Packet {
        let width = if size_of::<Unit>() == 1 { Width::Latin1 } else { Width::Utf16 };
        // SAFETY: the closure writes exactly `text.len()` units, and `packet` makes room for that many.
        unsafe {
            self.packet(words, text.len(), width, |room| {
                room.cast::<Unit>().copy_from(text.as_ptr(), text.len());
                text.len()
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_of_any_size_and_width_keep_their_content_while_later_ones_are_cut() {
        let mut slab = Slab::default();
        let sizes = (0..200_u16).map(|index| (index, usize::from(index) * 61));
        let packets: Vec<_> = (sizes.clone())
            .map(|(index, size)| {
                let words = [index.into(), 7];
                (slab.packet_of(&words, &vec![index as u8; size]), slab.packet_of(&words, &vec![index; size]))
            })
            .collect();
        for ((index, size), (narrow, wide)) in sizes.zip(packets) {
            assert_eq!([narrow.words(), wide.words()], [[index.into(), 7]; 2]);
            assert!(matches!(narrow.text(), Units::Latin1(text) if text == vec![index as u8; size]));
            assert!(matches!(wide.text(), Units::Utf16(text) if text == vec![index; size]));
        }
    }
}

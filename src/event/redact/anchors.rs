//! Finds every anchor in one pass.
//!
//! Each three bytes of the text are hashed into a table of the anchors' first three. A packed SIMD
//! searcher would take only 64 literals, each in one case; this takes any number, in any case.

use std::ops::Range;

use super::rules::Rule;

const HASH_BITS: u32 = 14;
/// Offsets tested for each branch taken.
const BLOCK: usize = 16;

struct Anchor {
    literal: Box<[u8]>,
    rule: Rule,
}

pub struct Anchors {
    /// From a hash to its bucket. Bucket 0 is empty.
    table: Box<[u8; 1 << HASH_BITS]>,
    buckets: Vec<Vec<Anchor>>,
}

impl Anchors {
    /// Each literal has at least three bytes.
    pub fn new(anchors: impl Iterator<Item = (String, Rule)>) -> Self {
        let mut table = Box::new([0; 1 << HASH_BITS]);
        let mut buckets: Vec<Vec<Anchor>> = (0..=u8::MAX).map(|_| Vec::new()).collect();
        for (index, (literal, rule)) in anchors.enumerate() {
            let literal = literal.into_bytes().into_boxed_slice();
            let bucket = &mut table[hash([literal[0], literal[1], literal[2], 0])];
            if *bucket == 0 {
                *bucket = (index % usize::from(u8::MAX)) as u8 + 1;
            }
            buckets[usize::from(*bucket)].push(Anchor { literal, rule });
        }
        Self { table, buckets }
    }

    /// Offers each anchor at or after `from` to `accept`, in order, and returns where the first that it
    /// accepts starts.
    pub fn find(
        &self,
        text: &[u8],
        from: usize,
        mut accept: impl FnMut(Rule, Range<usize>) -> bool,
    ) -> Option<usize> {
        let mut start = from;
        while start < text.len() {
            let rest = &text[start..];
            let buckets = if let Some(block) = rest.first_chunk() {
                self.buckets_of(block)
            } else {
                let mut padded = [0; BLOCK + 3];
                padded[..rest.len()].copy_from_slice(rest);
                self.buckets_of(&padded)
            };
            let mut left = u128::from_le_bytes(buckets);
            while left != 0 {
                let offset = left.trailing_zeros() as usize / 8;
                left &= !(0xff << (offset * 8));
                if self.offer(buckets[offset], text, start + offset, &mut accept) {
                    return Some(start + offset);
                }
            }
            start += BLOCK;
        }
        None
    }

    #[inline]
    fn buckets_of(&self, block: &[u8; BLOCK + 3]) -> [u8; BLOCK] {
        std::array::from_fn(|at| self.table[hash([block[at], block[at + 1], block[at + 2], block[at + 3]])])
    }

    #[inline(never)]
    fn offer(
        &self,
        bucket: u8,
        text: &[u8],
        at: usize,
        accept: &mut impl FnMut(Rule, Range<usize>) -> bool,
    ) -> bool {
        self.buckets[usize::from(bucket)].iter().any(|Anchor { literal, rule }| {
            let place = at..at + literal.len();
            text.get(place.clone()).is_some_and(|found| {
                found.eq_ignore_ascii_case(literal) && (rule.ignores_case() || found == &**literal)
            }) && accept(*rule, place)
        })
    }
}

/// Hashes the first three bytes, whatever their case. The multiplier's low byte is zero, which shifts
/// the fourth out: loading four is cheaper than loading three.
#[inline]
fn hash(bytes: [u8; 4]) -> usize {
    ((u32::from_le_bytes(bytes) | 0x2020_2020).wrapping_mul(0x9E37_7900) >> (32 - HASH_BITS)) as usize
}

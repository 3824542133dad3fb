//! Finds every anchor in one pass.
//!
//! Only every other offset is probed. An anchor starts either there or one byte earlier, so a filter holds
//! each anchor's three bytes from its first byte on, and from its second. A packed SIMD searcher would take
//! only 64 literals, each in one case; this takes any number, in any case.

use std::ops::Range;

use foldhash::HashMap;

use super::rules::Rule;

/// Bytes probed for each bounds check.
const BLOCK: usize = 16;
/// Two bytes, less their top bits.
const PAIR_MASK: u16 = 0x7f7f;
const PAIRS: usize = PAIR_MASK as usize + 1;

struct Anchor {
    literal: Box<[u8]>,
    rule: Rule,
}

pub struct Anchors {
    /// For each pair of bytes, the set of third bytes, each known by its low five bits. Text touches only
    /// the few rows of its own alphabet.
    filter: Box<[u32; PAIRS]>,
    by_start: HashMap<u32, Vec<Anchor>>,
}

impl Anchors {
    /// Each literal has at least three bytes.
    pub fn new(anchors: impl Iterator<Item = (String, Rule)>) -> Self {
        let mut filter: Box<[u32; PAIRS]> = vec![0; PAIRS].try_into().expect("the lengths are equal");
        let mut by_start = HashMap::<_, Vec<_>>::default();
        for (literal, rule) in anchors {
            let literal = literal.into_bytes().into_boxed_slice();
            let cases = |byte: u8| {
                if rule.ignores_case() {
                    [byte.to_ascii_lowercase(), byte.to_ascii_uppercase()]
                } else {
                    [byte; 2]
                }
            };
            for part in [&literal[..], &literal[1..]] {
                let thirds = part.get(2).map_or(u32::MAX, |third| 1 << (third % 32));
                for first in cases(part[0]) {
                    for second in cases(part[1]) {
                        filter[pair(first, second)] |= thirds;
                    }
                }
            }
            by_start.entry(folded(&literal)).or_default().push(Anchor { literal, rule });
        }
        Self { filter, by_start }
    }

    /// Offers each anchor at or after `from` to `accept`, in order, and returns where the first that it
    /// accepts starts.
    pub fn find(
        &self,
        text: &[u8],
        mut from: usize,
        mut accept: impl FnMut(Rule, Range<usize>) -> bool,
    ) -> Option<usize> {
        loop {
            from += self.skip(text.get(from..)?)?;
            if let Some(at) = (from..from + 2).find(|&at| self.offer(text, at, &mut accept)) {
                return Some(at);
            }
            from += 2;
        }
    }

    /// The first even offset at which, or one byte after which, an anchor may start.
    fn skip(&self, text: &[u8]) -> Option<usize> {
        let mut rest = text;
        while let Some(block) = rest.first_chunk() {
            if let Some(at) = self.probe(block) {
                return Some(text.len() - rest.len() + at);
            }
            rest = &rest[BLOCK..];
        }
        let mut padded = [0; BLOCK + 2];
        padded[..rest.len()].copy_from_slice(rest);
        self.probe(&padded).map(|at| text.len() - rest.len() + at)
    }

    #[inline]
    fn probe(&self, block: &[u8; BLOCK + 2]) -> Option<usize> {
        (0..BLOCK / 2)
            .map(|index| index * 2)
            .find(|&at| self.filter[pair(block[at + 1], block[at + 2])] & (1 << (block[at + 3] % 32)) != 0)
    }

    fn offer(&self, text: &[u8], at: usize, accept: &mut impl FnMut(Rule, Range<usize>) -> bool) -> bool {
        let anchors = text.get(at..at + 3).and_then(|start| self.by_start.get(&folded(start)));
        anchors.into_iter().flatten().any(|Anchor { literal, rule }| {
            let place = at..at + literal.len();
            let is_there = text.get(place.clone()).is_some_and(|found| {
                if rule.ignores_case() { found.eq_ignore_ascii_case(literal) } else { found == &**literal }
            });
            is_there && accept(*rule, place)
        })
    }
}

#[inline]
fn pair(first: u8, second: u8) -> usize {
    usize::from(u16::from_le_bytes([first, second]) & PAIR_MASK)
}

/// The first three bytes, whatever their case.
fn folded(text: &[u8]) -> u32 {
    u32::from_le_bytes([text[0], text[1], text[2], 0]) | 0x0020_2020
}

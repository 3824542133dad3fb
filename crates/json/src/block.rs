//! JSON text 64 bytes at a time, as masks with a bit for each byte. The arithmetic is that of Langdale and
//! Lemire, "Parsing Gigabytes of JSON per Second".

use wide::u8x16;

pub const BLOCK: usize = 64;

pub struct Block {
    lanes: [u8x16; 4],
    /// How many of its first bytes are not wanted.
    lead: usize,
}

impl Block {
    /// The bytes from `at` on, if there are any. Past the end no bit is set.
    #[inline]
    pub fn at(bytes: &[u8], at: usize) -> Option<Self> {
        let rest = bytes.get(at..).filter(|rest| !rest.is_empty())?;
        let (block, lead) = match (rest.first_chunk(), bytes.last_chunk()) {
            (Some(block), _) => (*block, 0),
            (None, Some(block)) => (*block, BLOCK - rest.len()),
            (None, None) => {
                let mut padded = [b' '; BLOCK];
                padded[..rest.len()].copy_from_slice(rest);
                (padded, 0)
            }
        };
        Some(Self { lanes: bytemuck::cast(block), lead })
    }

    /// Where `byte` stands.
    #[inline]
    pub fn find(&self, byte: u8) -> u64 {
        self.mask(|lane| lane.simd_eq(u8x16::splat(byte)))
    }

    /// Where the opening brackets of both kinds stand, and the closing ones.
    #[inline]
    pub fn brackets(&self) -> [u64; 2] {
        // A square bracket is its brace without this bit.
        let either = |brace| self.mask(|lane| (lane | u8x16::splat(0x20)).simd_eq(u8x16::splat(brace)));
        [either(b'{'), either(b'}')]
    }

    #[inline]
    fn mask(&self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        let bits = |index: usize| u64::from(test(self.lanes[index]).to_bitmask()) << (16 * index);
        (bits(0) | bits(1) | bits(2) | bits(3)) >> self.lead
    }
}

/// Follows backslashes from one block to the next.
#[derive(Default)]
pub struct Escapes {
    /// 1 if the next block's first byte is escaped.
    carry: u64,
}

impl Escapes {
    /// The bytes that a backslash escapes.
    #[inline]
    pub fn of(&mut self, block: &Block) -> u64 {
        const ODD: u64 = 0xAAAA_AAAA_AAAA_AAAA;
        let backslashes = block.find(b'\\');
        let starts = backslashes & !self.carry;
        // The borrow runs through each row of backslashes, and leaves those that escape and what ends the row.
        let marks = ((starts << 1) | ODD).wrapping_sub(starts) ^ ODD;
        let escaped = marks ^ (backslashes | self.carry);
        self.carry = (marks & backslashes) >> 63;
        escaped
    }
}

/// The bytes from each opening quote up to its closing one.
#[inline]
pub fn between(quotes: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |inside, step| inside ^ (inside << step))
}

/// The offset of each bit that is set, lowest first.
#[inline]
pub fn offsets(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(500))]

        #[test]
        fn the_escaped_bytes_are_those_that_a_walk_finds(text in r"(\\{1,70}|[a\\]{1,20}){0,8}", from in 0..9usize) {
            let (mut walked, mut at) = (Vec::new(), from);
            while at + 1 < text.len() {
                if text.as_bytes()[at] == b'\\' {
                    at += 1;
                    walked.push(at);
                }
                at += 1;
            }
            let (mut escapes, mut found) = (Escapes::default(), Vec::new());
            for at in (from..text.len()).step_by(BLOCK) {
                let escaped = escapes.of(&Block::at(text.as_bytes(), at).unwrap());
                found.extend(offsets(escaped).map(|offset| at + offset).filter(|&at| at < text.len()));
            }
            prop_assert_eq!(found, walked);
        }
    }
}

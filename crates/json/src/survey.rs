//! One vectorized pass over a line, which stands in for parsing a payload that nobody reads.

const LANES: usize = 32;
/// How the `ts` key starts. It stands once in a line of ours, unless a record is glued on or quoted.
const TS_KEY: [u8; 3] = *b"\"ts";
const WINDOW: usize = LANES + TS_KEY.len() - 1;

#[derive(Debug, PartialEq)]
pub struct Survey {
    pub is_ascii: bool,
    /// A tear leaves braces open, and a glued record brings a second `ts`. Text in strings can mimic each,
    /// which only costs a full parse.
    pub looks_whole: bool,
}

/// `None` if the line has a control byte, as a zero-filled stretch leaves.
pub fn survey(line: &[u8]) -> Option<Survey> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(line: &[u8]) -> Option<Survey> {
            tally(line)
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(line) };
    }
    tally(line)
}

/// Counts wrap at 256, which no damage hits but by chance.
#[allow(clippy::inline_always, reason = "it must be compiled anew for each caller's instruction set")]
#[inline(always)]
fn tally(line: &[u8]) -> Option<Survey> {
    let (mut depth, mut keys) = ([0u8; LANES], [0u8; LANES]);
    let (mut least, mut most) = ([u8::MAX; LANES], [0u8; LANES]);
    let mut padded = [b' '; 2 * WINDOW];
    let whole = line.len().saturating_sub(WINDOW - LANES) / LANES * LANES;
    padded[..line.len() - whole].copy_from_slice(&line[whole..]);
    for mut rest in [line, &padded] {
        while let Some(window) = rest.first_chunk::<WINDOW>() {
            for lane in 0..LANES {
                let byte = window[lane];
                let key = [byte == TS_KEY[0], window[lane + 1] == TS_KEY[1], window[lane + 2] == TS_KEY[2]];
                keys[lane] = keys[lane].wrapping_add(u8::from(key[0] & key[1] & key[2]));
                depth[lane] =
                    depth[lane].wrapping_add(u8::from(byte == b'{')).wrapping_sub(u8::from(byte == b'}'));
                least[lane] = least[lane].min(byte);
                most[lane] |= byte;
            }
            rest = &rest[LANES..];
        }
    }
    let sum = |lanes: [u8; LANES]| lanes.into_iter().fold(0, u8::wrapping_add);
    let has_control = least.into_iter().fold(u8::MAX, u8::min) < b' ';
    let is_ascii = most.into_iter().fold(0, |all, lane| all | lane).is_ascii();
    (!has_control).then_some(Survey { is_ascii, looks_whole: sum(depth) == 0 && sum(keys) == 1 })
}

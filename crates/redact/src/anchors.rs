//! Finds every anchor in one pass.
//!
//! An anchor is found by its *mark*: the three or four of its bytes that are least like ordinary text. The scan tests
//! three bytes at every second offset against a filter. A mark starts at a tested offset or one byte before it, so the
//! filter holds two triples for each mark: bytes 0..3 and bytes 1..4. A packed SIMD searcher would take only 64
//! literals, all case-sensitive; this takes any number, in any case.

use std::ops::Range;

use foldhash::HashMap;

use super::rules::Rule;

/// Bytes probed for each bounds check.
const BLOCK: usize = 16;
/// Clears the top bit of both bytes of a pair, which keeps the filter small.
const PAIR_MASK: u16 = 0x7f7f;
const PAIRS: usize = PAIR_MASK as usize + 1;

struct Anchor {
    literal: Box<[u8]>,
    /// The offset of the mark in `literal`.
    mark: usize,
    rule: Rule,
}

pub struct Anchors {
    /// Indexed by a pair of bytes; bit `third % 32` is set if that third byte may follow the pair in a mark. The table
    /// is large, but a text uses few distinct pairs, so little of it is ever in the cache.
    filter: Box<[u32; PAIRS]>,
    by_mark: HashMap<u32, Vec<Anchor>>,
}

impl Anchors {
    /// Each literal has at least three bytes.
    pub fn new(anchors: impl Iterator<Item = (String, Rule)>) -> Self {
        let mut filter: Box<[u32; PAIRS]> = vec![0; PAIRS].try_into().expect("the lengths are equal");
        let mut by_mark = HashMap::<_, Vec<_>>::default();
        let ranks = ranks();
        for (literal, rule) in anchors {
            let literal = literal.into_bytes().into_boxed_slice();
            let cases = |byte: u8| {
                if rule.ignores_case() {
                    [byte.to_ascii_lowercase(), byte.to_ascii_uppercase()]
                } else {
                    [byte; 2]
                }
            };
            let mark = choose_mark(&literal, &ranks);
            for part in [&literal[mark..], &literal[mark + 1..]] {
                let thirds = part.get(2).map_or(u32::MAX, |third| 1 << (third % 32));
                for first in cases(part[0]) {
                    for second in cases(part[1]) {
                        filter[pair(first, second)] |= thirds;
                    }
                }
            }
            by_mark.entry(folded(&literal[mark..])).or_default().push(Anchor { literal, mark, rule });
        }
        Self { filter, by_mark }
    }

    /// Calls `accept` for each anchor that starts at or after `from`, in the order of their marks, until it returns
    /// true. Returns the start of that anchor.
    pub fn find(
        &self,
        text: &[u8],
        from: usize,
        mut accept: impl FnMut(Rule, Range<usize>) -> bool,
    ) -> Option<usize> {
        let mut accept = |rule, anchor: Range<usize>| anchor.start >= from && accept(rule, anchor);
        let mut at = from;
        loop {
            at += self.skip(text.get(at..)?)?;
            if let Some(start) = (at..at + 2).find_map(|at| self.match_at(text, at, &mut accept)) {
                return Some(start);
            }
            at += 2;
        }
    }

    /// The first even offset `at` such that a mark may start at `at` or `at + 1`.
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

    fn match_at(
        &self,
        text: &[u8],
        at: usize,
        accept: &mut impl FnMut(Rule, Range<usize>) -> bool,
    ) -> Option<usize> {
        self.by_mark.get(&folded(text.get(at..at + 3)?))?.iter().find_map(|Anchor { literal, mark, rule }| {
            let start = at.checked_sub(*mark)?;
            let place = start..start + literal.len();
            let found = text.get(place.clone())?;
            let is_there =
                if rule.ignores_case() { found.eq_ignore_ascii_case(literal) } else { found == &**literal };
            (is_there && accept(*rule, place)).then_some(start)
        })
    }
}

/// The commonest byte triples in source code and its docs, the most frequent first, with `_` for a space.
const COMMON: &str = "\
    _th ion the he_ ing tio _re _co _in ent ode con ed_ ons _se sel or_ elf ort is_ and _to on_ _an ter por \
    ng_ tur for str to_ _is ect ame _de etu urn er_ ate if_ ret st_ cod nst tri _a_ rea nd_ es_ def _st com \
    _if all ype cti _fo rt_ res ith ati in_ nam rin se_ s_a ile rn_ rom val of_ sta _no ess e_t _of lue rro \
    nte ers alu pro ror le_ ver int _ex par imp est re_ unc age _pa ass typ _wi _pr ead _be ted ine _ar men \
    s_t mpo _ca e_a fro one pti arg e_i om_ an_ der not fun ack _fi th_ ite lin ult ble ser tes end nct fil \
    are ext ts_ ist dec jec nt_ ll_ his cal ont tor ef_ use _as ot_ ttp _va htt per n_t e_c _fr e_s exp pat \
    _li enc wit as_ nce _us t_t bje err ns_ omp dat pre cla ase abl t_i mpl at_ nde ple tps _tr equ _or e_o \
    thi _ma obj ara ath las get tho _it ire che eme _en mod tat ope en_ te_ set _on _fu sio lse n_a opt e_f \
    f_t ins din her me_ ind act met s_i rat ly_ out _me nal eve it_ ce_ key d_t ces ali be_ _ne _mo _wh _op \
    lat ars tha al_ fin rse ste ss_ orm _su pac hat eco _al ber ive tin ime mbe t_a pen ten tru nco ert mes \
    num _lo _un _na era als req cha ren _di ata r_t our ray t_s rra len red rip fer sin sed har ise _ch tra \
    tim xpo de_ pec ace qui ram put et_ _el mat und nta _so";

/// Chooses the mark of `literal`: the offset whose two triples are rarest in prose and code.
fn choose_mark(literal: &[u8], ranks: &HashMap<[u8; 3], usize>) -> usize {
    let is_prose = |byte: &&u8| byte.is_ascii_lowercase() || **byte == b' ';
    let rank = |at: usize| match literal[at..] {
        // `",` and `":` are everywhere in JSON.
        [b'"' | b'\'', b',' | b':', ..] => 0,
        [first, second, third, ..] => ranks
            .get(&[first, second, third % 32])
            .map_or(1000 - [first, second, third].iter().filter(is_prose).count(), |rank| *rank),
        // With only two bytes left, any third passes the filter, so only an uncommon pair will do.
        [_, b'=' | b'(' | b':' | b'-'] => 900,
        _ => 0,
    };
    (0..literal.len().min(24) - 2).rev().max_by_key(|&at| rank(at).min(rank(at + 1))).unwrap_or(0)
}

/// Maps each triple of [`COMMON`], with its third byte reduced as in the filter, to its position in that list.
fn ranks() -> HashMap<[u8; 3], usize> {
    let byte = |three: &[u8], at: usize| if three[at] == b'_' { b' ' } else { three[at] };
    let runs = COMMON.as_bytes().chunks(4).map(|three| [byte(three, 0), byte(three, 1), byte(three, 2) % 32]);
    runs.zip(0..).collect()
}

#[inline]
fn pair(first: u8, second: u8) -> usize {
    usize::from(u16::from_le_bytes([first, second]) & PAIR_MASK)
}

/// The first three bytes, whatever their case.
fn folded(text: &[u8]) -> u32 {
    u32::from_le_bytes([text[0], text[1], text[2], 0]) | 0x0020_2020
}

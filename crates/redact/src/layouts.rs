//! Vendors' tokens that have no distinctive prefix, and are recognized by the lengths of their parts.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::RegexSet;

use super::{head, is_word, looks, run, run_back, shapes, tail};

/// No such token is longer.
const LONGEST: usize = 128;

/// An anchor needs three bytes, so the prefixes `MT` and `SK` are listed with each byte that may follow them.
#[rustfmt::skip]
pub const ANCHORS: &[&str] = &[
    "_mmk", "-us1", "-us2", "-us3", "-us4", "-us5", "-us6", "-us7", "-us8", "-us9", "AAAAAAAAAA", "MTA", "MTE",
    "MTI", "MTM", "MTQ", "MTU", "SK0", "SK1", "SK2", "SK3", "SK4", "SK5", "SK6", "SK7", "SK8", "SK9", "SKa", "SKb",
    "SKc", "SKd", "SKe", "SKf",
];

static LAYOUTS: LazyLock<RegexSet> = LazyLock::new(|| {
    let layouts = [
        // MaxMind, Mailchimp, Twilio
        "[[:alnum:]]{6}_[[:alnum:]]{29}_mmk",
        "[[:xdigit:]]{32}-us[0-9]{1,2}",
        "SK[[:xdigit:]]{32}",
        // Discord's bots, whose first part is the base64 of their number
        r"MT[\w-]{22,26}\.[\w-]{6,7}\.[\w-]{27,40}",
        // Dropbox's long-lived tokens, X's bearer tokens
        r"[\w-]{11}A{10}[\w-]{43}",
        "A{21,22}[[:alnum:]%]{80,100}",
    ];
    RegexSet::new(layouts.map(|layout| format!("(?-u)^{layout}$"))).expect("valid patterns")
});

fn is_token_byte(byte: u8) -> bool {
    is_word(byte) || matches!(byte, b'.' | b'%')
}

/// The word around `anchor`, if it is laid out as one of the tokens.
pub fn secret(text: &[u8], anchor: Range<usize>) -> Option<Range<usize>> {
    // A run of `A`, which is what zeros are in base64, has an anchor at each of its bytes. The first is enough.
    if text[anchor.start] == b'A' && text[..anchor.start].ends_with(b"A") {
        return None;
    }
    let end = anchor.end + run(head(&text[anchor.end..], LONGEST), is_token_byte);
    let end = end - usize::from(text[end - 1] == b'.');
    let start = anchor.start - run_back(tail(&text[..anchor.start], LONGEST), is_token_byte);
    // Base64 data holds long runs of `A` too, between its slashes and plus signs.
    let is_alone = !matches!(text[..start], [.., b'+' | b'/']) && !matches!(text[end..], [b'+' | b'/', ..]);
    let is_token = |start: &usize| {
        let word = &text[*start..end];
        (32..LONGEST).contains(&word.len()) && looks::is_random(tail(word, 36)) && LAYOUTS.is_match(word)
    };
    let starts =
        [start, anchor.start].into_iter().filter(|&at| at == start || shapes::ends_word(&text[..at]));
    starts.filter(|_| is_alone).find(is_token).map(|start| start..end)
}

//! Private keys: as PEM, as PEM that was base64-encoded whole, and as the bare base64 of a key.

use std::ops::Range;

use super::{head, is_base64, lines, position, run, run_back, tail};

#[rustfmt::skip]
pub const BASE64_ANCHORS: &[&str] = &[
    // The base64 of `PRIVATE` and of `TE KEY-`, at each of the three offsets that they can have. A line break
    // may cut one of them, but hardly both.
    "UFJJVkFURS", "BSSVZBVEUg", "QUklWQVRF", "VEUgS0VZLS", "RFIEtFWS0", "URSBLRVkt",
    // How the DER of a key opens: RSA in PKCS #8 and in PKCS #1, Ed25519, then EC in PKCS #8 and in SEC 1.
    "IBADANBgkqhkiG9w0BAQEFAASC", "IBAAKBgQ", "IBAAKCAQEA", "IBAAKCAYEA", "IBAAKCAgEA", "MC4CAQAwBQYDK2V",
    "AgEAMBMGByqGSM49", "AgEAMBAGByqGSM49", "MHcCAQEEI", "MHQCAQEEI", "MIGkAgEBBD", "MIHcAgEBBE",
    // `openssh-key-v1`
    "b3BlbnNzaC1rZXktdjE",
];

/// A shorter run of base64 characters may be an ordinary word.
const SHORTEST_LINE: usize = 20;

/// The key that has a `BEGIN` or an `END` line around `label`, the words `PRIVATE KEY`.
pub fn pem(text: &[u8], label: Range<usize>) -> Option<Range<usize>> {
    let before = tail(&text[..label.start], 40);
    let words = run_back(before, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ');
    let dashes = run_back(tail(&before[..before.len() - words], 5), |byte| byte == b'-');
    let (start, words) = (label.start - words - dashes, tail(before, words).trim_ascii_start());
    let line_end = |from: usize| {
        let close = from + position(head(&text[from..], 24), b"----")?;
        Some(close + run(head(&text[close..], 5), |byte| byte == b'-'))
    };
    if dashes < 4 {
        return None;
    }
    if words.starts_with(b"END ") {
        // The output of `tail` has no `BEGIN` line.
        let is_body = |line: &Range<usize>| {
            text[lines::content(text, line)].iter().all(|&byte| is_base64(byte)) && !line.is_empty()
        };
        let first = lines::before(text, start).take_while(is_body).last()?;
        return (start - first.start > SHORTEST_LINE)
            .then_some(lines::content(text, &first).start..line_end(label.end)?);
    }
    let body = head(&text[label.end..], 320);
    let body = &body[..position(body, b"--END ").unwrap_or(body.len())];
    // Code that parses keys also contains the `BEGIN` and `END` lines, but with no key between them.
    let has_body = body
        .split(|&byte| !is_base64(byte))
        .any(|word| word.len() >= 8 && (super::looks::is_random(word) || word.starts_with(b"MI")))
        || position(body, b"Proc-Type").is_some();
    if !words.starts_with(b"BEGIN ") || !has_body {
        return None;
    }
    let end = memchr::memmem::find_iter(&text[label.end..], "END ").find_map(|at| {
        let at = label.end + at;
        line_end(at + position(head(&text[at..], 40), b"PRIVATE KEY")?)
    });
    Some(start..end.unwrap_or(text.len()))
}

/// The run of base64 around `anchor`, with the lines that it was wrapped onto.
pub fn base64(text: &[u8], anchor: Range<usize>) -> Option<Range<usize>> {
    let is_digit = |byte| is_base64(byte) && byte != b'=';
    let mut start = anchor.start - run_back(&text[..anchor.start], is_digit);
    let mut end = anchor.end + run(&text[anchor.end..], is_base64);
    let is_wrapped =
        |line: &Range<usize>| !line.is_empty() && text[line.clone()].iter().all(|&byte| is_base64(byte));
    let mut width = end - start;
    if lines::is_at_end(&text[end..]) {
        for line in lines::after(text, end).map(|line| lines::content(text, &line)) {
            // A short or padded line is the key's last.
            if width < SHORTEST_LINE || text[end - 1] == b'=' || !is_wrapped(&line) {
                break;
            }
            (end, width) = (line.end, if line.len() < 60 { 0 } else { line.len() });
        }
    }
    let earlier = lines::before(text, start).map(|line| lines::content(text, &line));
    start = earlier
        .take_while(|line| line.len() >= 60 && is_wrapped(line))
        .last()
        .map_or(start, |line| line.start);
    (end - start >= 48).then_some(start..end)
}

/// The lines after `Private-Lines: 14` in a key of `PuTTY`.
pub fn putty(text: &[u8], label_end: usize) -> Option<Range<usize>> {
    let contents = lines::after(text, label_end).map(|line| lines::content(text, &line));
    let body = contents
        .take_while(|line| !line.is_empty() && text[line.clone()].iter().all(|&byte| is_base64(byte)));
    body.reduce(|first, last| first.start..last.end)
}

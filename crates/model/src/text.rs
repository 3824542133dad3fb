//! Text for people: short, on one line, and with figures written one way everywhere.

/// Whether a character could move the cursor, restyle the terminal or reorder the text around it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line of at most `max` characters, without escape sequences, control or bidi characters.
pub fn plain(text: &str, max: usize) -> String {
    if text.len() <= max && text.bytes().fold(true, |all, byte| all & byte.is_ascii_graphic()) {
        return text.to_owned();
    }
    let mut out = String::with_capacity(text.len().min(max));
    let (mut length, mut gap) = (0, false);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\u{1b}' && chars.next_if_eq(&'[').is_some() {
            chars.find(|c| !(' '..='?').contains(c));
        } else if c.is_whitespace() {
            gap = length > 0;
        } else if !is_unsafe(c) {
            length += 1 + usize::from(gap);
            if length > max {
                let kept = out.chars().take(max.saturating_sub(1));
                return kept.chain(['…']).collect();
            }
            out.extend(std::mem::take(&mut gap).then_some(' '));
            out.push(c);
        }
    }
    out
}

/// `85,760`
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut out = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            out.push(',');
        }
        out.push(digit);
    }
    out
}

/// `1 call`, `2 calls`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `$12.34`, `$0.0375`, `$0.000012`: a cost above zero never reads as zero.
pub fn usd(amount: f64) -> String {
    if amount >= 1.0 || amount <= 0.0 {
        let cents = (amount * 100.0).round() as u64;
        return format!("${}.{:02}", count(cents / 100), cents % 100);
    }
    let decimals = (1.0 - amount.log10().floor()).max(4.0) as usize;
    format!("${amount:.decimals$}")
}

/// The start of an id that was generated as a UUID, which is enough to tell sessions apart. Any other id is kept whole.
pub fn short_id(id: &str) -> &str {
    let is_generated = id.len() == 36 && id.as_bytes()[8] == b'-';
    if is_generated { &id[..8] } else { id }
}

/// `812 B`, `4.2 KB`, `1.3 GB`, in powers of 1000.
pub fn bytes(number: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "KB")];
    let unit = units.into_iter().find(|(size, _)| number as f64 >= *size);
    unit.map_or_else(|| format!("{number} B"), |(size, name)| format!("{:.1} {name}", number as f64 / size))
}

/// `340ms`, `4.2s`, `45s`, `3m 05s`, `4h 23m`
pub fn duration(ms: u64) -> String {
    let seconds = ms / 1000;
    match seconds {
        0 => format!("{ms}ms"),
        1..10 => format!("{seconds}.{}s", ms % 1000 / 100),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_has_no_escapes_controls_or_bidi_marks() {
        assert_eq!(plain("  a\u{1b}[31;1mb\n\tc\u{202e}d\u{7}\u{9b} ", 80), "ab cd");
    }

    #[test]
    fn plain_text_is_cut_by_characters() {
        assert_eq!(plain("日本語のテキスト", 4), "日本語…");
        assert_eq!(plain("ab cd", 5), "ab cd");
    }

    #[test]
    fn a_small_cost_never_reads_as_zero() {
        let shown = [1234.567, 0.0375, 0.000_012, 1e-11, 0.0].map(usd);
        assert_eq!(shown, ["$1,234.57", "$0.0375", "$0.000012", "$0.000000000010", "$0.00"]);
    }

    #[test]
    fn durations_keep_two_units() {
        let shown = [340, 4250, 45_900, 185_000, 15_780_000].map(duration);
        assert_eq!(shown, ["340ms", "4.2s", "45s", "3m 05s", "4h 23m"]);
    }
}

//! Durations, sizes and dollars as people write them. The unit is never guessed.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;
const NANOSECONDS: &[(&str, u128)] = &[
    ("ms", SECOND / 1000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 86_400 * SECOND),
    ("w", 604_800 * SECOND),
];
const BYTES: &[(&str, u128)] = &[
    ("b", 1),
    ("kb", 1000),
    ("mb", 1000_u128.pow(2)),
    ("gb", 1000_u128.pow(3)),
    ("tb", 1000_u128.pow(4)),
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
    ("tib", 1 << 40),
];

/// Reads `250ms`, `1.5s`, `90m`, `24h`, `30d` or `2w`. Case matters, since `6M` may mean months.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    measure(text, NANOSECONDS).map(Duration::from_nanos).map_err(|fault| {
        format!("{text:?} {fault}: write a number and one of ms, s, m, h, d or w, such as 24h or 30d")
    })
}

/// Reads `500MB` (powers of 1000) or `2GiB` (powers of 1024), in any case, as bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    measure(&text.to_ascii_lowercase(), BYTES).map_err(|fault| {
        format!("{text:?} {fault}: write a number and one of B, KB, MB, GB, TB, KiB, MiB, GiB or TiB, such as 500MB")
    })
}

/// Reads `5`, `2.50` or `$2.50`.
pub fn parse_usd(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse().ok();
    amount
        .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)
        .ok_or("expected US dollars from 0 up, such as 2.50")
}

/// A decimal number times its unit, exactly, rounded down.
fn measure(text: &str, units: &[(&str, u128)]) -> Result<u64, &'static str> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - unit.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if text.starts_with('-') {
        return Err("is negative");
    }
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return Err("doesn't start with a number");
    }
    if unit.is_empty() {
        return Err("has no unit");
    }
    let (_, scale) =
        units.iter().find(|(name, _)| *name == unit.trim_start()).ok_or("has an unknown unit")?;
    let fraction = &fraction[..fraction.len().min(15)];
    let scaled =
        format!("{whole}{fraction}").parse::<u128>().ok().and_then(|digits| digits.checked_mul(*scale));
    scaled.and_then(|n| u64::try_from(n / 10_u128.pow(fraction.len() as u32)).ok()).ok_or("is too large")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_read_exactly() {
        let durations = [
            ("250ms", 250),
            ("1.5s", 1500),
            ("90m", 5_400_000),
            (" 24 h", 86_400_000),
            ("0s", 0),
            (".5d", 43_200_000),
        ];
        for (text, ms) in durations {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text}");
        }
        assert_eq!(parse_duration("2w"), parse_duration("14d"));
        for (text, bytes) in [("500MB", 500_000_000), ("2GiB", 2 << 30), ("1.1 kb", 1100), ("0B", 0)] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn anything_unclear_is_an_error_that_says_why() {
        for (text, reason) in [
            ("30", "no unit"),
            ("0", "no unit"),
            ("6M", "unknown unit"),
            ("1h30m", "unknown unit"),
            ("-1d", "negative"),
            ("", "start with a number"),
            ("1.2.3s", "start with a number"),
            ("99999999w", "too large"),
        ] {
            let error = parse_duration(text).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
        assert!(parse_size("500").unwrap_err().contains("no unit"));
        assert!(parse_size("500M").unwrap_err().contains("unknown unit"));
    }
}

//! What a value looks like: random, chosen by a person, or plainly something other than a secret.

use super::{MASK, head, is_base64, is_one_of, is_word, position, run, run_back, starts_with_one_of};

/// Values that say there is no secret here, even in quotes. The last three are `fetch`'s `credentials`.
const EMPTY_WORDS: &[&str] =
    &["null", "nil", "none", "undefined", "true", "false", "include", "omit", "same-origin"];

/// Types, keywords and states, which follow a secret-looking name in code and messages.
#[rustfmt::skip]
const COMMON_WORDS: &[&str] = &[
    "string", "str", "text", "bytes", "number", "int", "integer", "bool", "boolean", "any", "unknown",
    "object", "buffer", "uint8array", "secretstr", "secretstring", "securestring", "varchar", "self", "this",
    "await", "new", "yes", "no", "read", "write", "required", "optional", "missing", "invalid", "incorrect",
    "expired", "empty", "unset", "set", "found", "not", "is", "to", "for", "and", "or", "the", "with", "flag",
    "option", "argument", "value", "token", "header", "enabled", "disabled", "hidden", "masked", "redacted",
    "sensitive", "present", "function", "void",
];

/// Technical terms that mix letters and digits, and would otherwise look like passwords.
#[rustfmt::skip]
const TECHNICAL: &[&str] = &[
    "base32", "base58", "base64", "sha1", "sha2", "sha3", "sha5", "md5", "utf8", "utf16", "utf32", "latin1",
    "oauth1", "oauth2", "auth0", "x509", "pkcs", "aes1", "aes2", "int8", "int16", "int32", "int64", "float32",
    "float64", "argon2", "pbkdf2", "25519", "s256", "s384", "s512", "i18n", "ipv4", "ipv6", "http2", "win32",
    "x86", "amd64", "arm64", "2fa", "ec2",
];

/// For each letter, a bit set of its usual followers. These cover 98% of the letter pairs in source code and its docs.
const USUAL_PAIRS: [u32; 26] = {
    #[rustfmt::skip]
    const FOLLOWERS: [&str; 26] = [
        "bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklorstu", "abdeilorsu", "abcdefgilmnpqrstvwxy", "aefilortu",
        "aehilnorsu", "aeiortu", "abcdefgklmnoprstvxz", "eosw", "eins", "adefilostuy", "abeimopsu",
        "acdefgiklnopstuvy", "abcdefgiklmnoprstuvw", "aehiloprstuy", "u", "acdefgiklmnoprstuvwy",
        "acehilopstuwy", "acehiloprstuwy", "abcdefgilmnprst", "aeio", "aehinorsw", "aceipt", "nopst", "e",
    ];
    let (mut pairs, mut letter) = ([0; 26], 0);
    while letter < 26 {
        let mut rest = FOLLOWERS[letter].as_bytes();
        while let [follower, more @ ..] = rest {
            (pairs[letter], rest) = (pairs[letter] | 1 << (*follower % 32), more);
        }
        letter += 1;
    }
    pairs
};

/// Whether words often hold these two letters in this order, in any case.
fn is_usual_pair(first: u8, second: u8) -> bool {
    USUAL_PAIRS[usize::from(first % 32) - 1] & (1 << (second % 32)) != 0
}

/// Punctuation that is common in passwords, and rare in names and paths.
fn is_password_sign(byte: u8) -> bool {
    b"!@#$%^&*+~?".contains(&byte)
}

/// Whether over a third of the adjacent pairs of characters are unusual in words, names and numbers.
pub fn is_random(value: &[u8]) -> bool {
    let value = head(value, 128);
    // A short value is too small a sample: `eofInBody` would count as random.
    if value.len() < 8 || (value.len() < 12 && value.iter().all(u8::is_ascii_alphabetic)) {
        return false;
    }
    let is_one_mixed_word =
        value.iter().all(|&byte| is_base64(byte)) && value.iter().any(u8::is_ascii_lowercase);
    // Each pair counts 2, so that a slightly unusual pair can score 1.
    let (mut surprise, mut pairs) = (0, 0);
    for (at, pair) in value.windows(2).enumerate() {
        surprise += match (pair[0], pair[1]) {
            (_, sign) if is_password_sign(sign) => 2,
            (b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z') | (b'a'..=b'z' | b'A'..=b'Z', b'0'..=b'9') => 2,
            // Normal in camel case, unless the word that ends here has only one lower-case letter.
            (b'a'..=b'z', b'A'..=b'Z') => 1 + usize::from(at > 0 && !value[at - 1].is_ascii_lowercase()),
            (b'a'..=b'z' | b'A'..=b'Z', b'a'..=b'z' | b'A'..=b'Z') if !is_usual_pair(pair[0], pair[1]) => 2,
            (b'A'..=b'Z', b'A'..=b'Z') => usize::from(is_one_mixed_word),
            (b'a'..=b'z' | b'A'..=b'Z', b'a'..=b'z') => 0,
            _ => continue,
        };
        pairs += 2;
    }
    surprise >= 7 && surprise * 100 >= pairs * 36
}

/// Whether `value` is long, random and made of the characters that generated keys use.
pub fn is_key(value: &[u8]) -> bool {
    value.len() >= 16
        && value.iter().all(|&byte| is_word(byte) || b"+/=%.~:".contains(&byte))
        && is_generated(value)
}

/// Whether `value` is one random word, and none of the ordinary things that look random.
pub fn is_generated(value: &[u8]) -> bool {
    is_random(value) && !is_ordinary(value)
}

/// Whether `value` is random, or mixes letters with digits or signs as people do in a password.
pub fn is_secret(value: &[u8], shortest: usize) -> bool {
    let is_mixed = |part: &[u8]| {
        let letters = part.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
        // An amount, as in `3600sec`.
        let unit = &part[run(part, |byte| byte.is_ascii_digit())..];
        part.len() >= 6
            && letters >= 3
            && part.iter().any(u8::is_ascii_digit)
            && !unit.iter().all(u8::is_ascii_lowercase)
            && part
                .iter()
                .all(|&byte| byte.is_ascii_alphanumeric() || is_password_sign(byte) || !byte.is_ascii())
    };
    let is_technical = || {
        let value = head(value, 64).to_ascii_lowercase();
        TECHNICAL.iter().any(|word| position(&value, word.as_bytes()).is_some())
    };
    value.len() >= shortest
        && (is_random(value)
            || (value.split(|byte| b"-_./:,=".contains(byte)).any(is_mixed) && !is_technical()))
        && !is_ordinary(value)
}

fn is_ordinary(value: &[u8]) -> bool {
    let is_date = matches!(value, [b'1' | b'2', b'0' | b'9', _, _, b'-', b'0' | b'1', _, b'-', ..]);
    let is_mostly_signs = value.iter().filter(|byte| byte.is_ascii_punctuation()).count() * 2 > value.len();
    value.iter().any(|&byte| byte <= b' ')
        || is_mostly_signs
        || is_date
        || is_placeholder(value)
        || is_version(value)
        || is_location(value)
        || starts_with_one_of(value, &["sha1-", "sha256-", "sha256:", "sha384-", "sha512-", "arn:"])
}

/// Whether `value` stands in for a secret: `$TOKEN`, `${{ secrets.X }}`, `<password>`, `%s`, `***`.
pub fn is_placeholder(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        (name.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_.:".contains(&byte)) && !is_random(name))
            || (name.contains(&b'_') && name.iter().all(|&byte| is_word(byte) && !byte.is_ascii_lowercase()))
    };
    match value {
        [b'$' | b'#', b'{' | b'(', ..]
        | [b'{', b'{' | b'%', ..]
        | [b'<', b'%' | b'?', ..]
        | [b'%', b'(', ..] => !is_random(value) || matches!(value.last(), Some(b'}' | b')' | b'>')),
        [b'%', b's' | b'v']
        | [b'%', b's', b':', b'%', b's', ..]
        | [b'{', b'0'..=b'9', b'}', b':', ..]
        | [b'$', b'0'..=b'9']
        | [b'{', b'0'..=b'9', b'}'] => true,
        [b'<', inner @ .., b'>'] => !inner.iter().any(u8::is_ascii_digit),
        [b'$', name @ ..] | [b'{', name @ .., b'}'] | [b'%', name @ .., b'%'] | [b'[', name @ .., b']'] => {
            is_name(name)
        }
        _ => {
            value.iter().all(|byte| b"*.?xX-\\".contains(byte))
                || value.starts_with(MASK.as_bytes()) && value.len() <= MASK.len() + 2
                || is_one_of(value, EMPTY_WORDS)
                || (position(value, b"${").is_some() && value.contains(&b'}') && !has_random_word(value))
                || (starts_with_one_of(value, &["your-", "your_"]) && !value.iter().any(u8::is_ascii_digit))
        }
    }
}

/// Whether `value` is a version or a range of them, as in a manifest or a lockfile.
pub fn is_version(value: &[u8]) -> bool {
    let sign = run(value, |byte| b"^~<>= v".contains(&byte));
    let numbers =
        &value[sign..][..run(&value[sign..], |byte| byte.is_ascii_digit() || b".x*".contains(&byte))];
    let rest = &value[sign + numbers.len()..];
    starts_with_one_of(value, &["workspace:", "npm:", "catalog:", "file:", "link:"])
        || (numbers.first().is_some_and(u8::is_ascii_digit)
            && numbers.split(|&byte| byte == b'.').all(|number| number.len() <= 4)
            && (numbers.contains(&b'.') || (sign > 0 && rest.is_empty()))
            && matches!(rest, [] | [b'-' | b'+' | b' ' | b',' | b'(', ..]))
}

/// Whether `value` is a URL, a path or a file's name. A URL's own secrets have rules of their own.
pub fn is_location(value: &[u8]) -> bool {
    let scheme = run(value, |byte| byte.is_ascii_lowercase() || byte == b'+');
    let (stem, extension) = value.split_at(value.len() - run_back(value, |byte| byte.is_ascii_lowercase()));
    let is_plain = value.iter().all(|&byte| is_word(byte) || b"./\\:~@ ".contains(&byte));
    let is_file = (2..=4).contains(&extension.len()) && stem.ends_with(b".");
    // A path must not look random, since one base64 key in 64 starts with a slash.
    (scheme > 1 && value[scheme..].starts_with(b"://"))
        || (is_plain
            && (is_file || is_path(value))
            && (!is_random(value) || (is_file && value.contains(&b'/'))))
}

pub fn is_path(value: &[u8]) -> bool {
    matches!(
        value,
        [b'/', ..] | [b'~' | b'.', b'/' | b'\\', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\' | b'/', ..]
    )
}

pub fn is_common_word(value: &[u8]) -> bool {
    is_one_of(value, COMMON_WORDS)
}

/// Whether an unquoted `value` is an expression or a type: `getToken()`, `env.TOKEN`, `Option<String>`.
pub fn is_code(value: &[u8]) -> bool {
    let signs = run(value, |byte| b"&*!([{<".contains(&byte));
    let (path, rest) = value[signs..]
        .split_at(run(&value[signs..], |byte| byte.is_ascii_alphanumeric() || b"_.$?:!#".contains(&byte)));
    let has_steps = || {
        let is_step = |pair: &[u8]| pair == b"::" || (pair[0] == b'.' && !pair[1].is_ascii_digit());
        path.windows(2).any(is_step)
    };
    let is_code = match rest {
        [] | [b']' | b')', ..] if signs > 0 => path.len() < 8 || !is_secret(path, 8),
        [b'(', b'"' | b'\'', ..] if !is_random(path) => return true,
        [b'<', more @ ..] => more.iter().all(|&byte| is_word(byte) || b"<>[]():;,.&'".contains(&byte)),
        [b'(' | b'[' | b'{' | b',' | b';' | b')' | b'}' | b']' | b'>' | b'\'' | b'`', ..]
        | [b'|', b'|', ..]
        | [b'&', b'&', ..] => true,
        [b'=' | b'+' | b'-' | b'*' | b'/' | b'|', ..] => has_steps(),
        [] => is_common_word(path) || has_steps() || path.starts_with(b"__"),
        _ => false,
    };
    // Minified code looks as random as a password, but has far more dots and brackets.
    let is_minified = || {
        let signs = value.iter().filter(|byte| b".()[]{}<>,;:".contains(byte)).count();
        signs * 5 >= value.len() && !value.iter().any(|byte| b"@#%^~".contains(byte))
    };
    is_code && !has_random_word(value) && (!is_random(value) || is_minified())
}

fn has_random_word(value: &[u8]) -> bool {
    value
        .split(|byte| b"()[]{}<>.,;:=|&?!_'\" $".contains(byte))
        .any(|word| word.len() >= 10 && is_random(word))
}

/// Whether `value` has the form of a UUID or a commit hash.
pub fn is_identifier(value: &[u8]) -> bool {
    matches!(value.len(), 7..=12 | 36 | 40)
        && value.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Whether `word` is an assignment of its own, such as `user=bob`, rather than a value.
pub fn is_pair(word: &[u8]) -> bool {
    let name = &word[..run(word, |byte| is_word(byte) || byte == b'.')];
    let is_name = name.len() > 2 && !name.iter().any(u8::is_ascii_digit) && !is_random(name);
    let rest = &word[name.len()..];
    is_name
        && (matches!(rest, [b'=', b'"' | b'\'', ..])
            || (matches!(rest, [b'=' | b':', next, ..] if *next != b'=')
                && (name.len() > 8 || !is_random(word))))
}

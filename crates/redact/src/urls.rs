//! Passwords in addresses: URLs, the DSN of a Go database driver, and the lines of a `.pgpass`.

use std::ops::Range;

use super::{head, is_base64, is_word, looks, run, run_back, tail, value};

/// The part of a URL after `://` that may hold its user and password: up to a space, a quote or the next URL.
fn credentials_part(text: &[u8]) -> &[u8] {
    // A `://` straight after the user is no new URL: it is a password that starts with two slashes.
    let user = run(text, |byte| is_word(byte) || byte == b'.');
    let ends = |at: &usize| match text[*at..] {
        [b':', b'/', b'/', ..] | [b':', b'\\', b'/', b'\\', ..] => *at > user,
        [byte, ..] => byte <= b' ' || matches!(byte, b'"' | b'`'),
        [] => true,
    };
    &text[..(0..text.len()).find(ends).unwrap_or(text.len())]
}

/// Whether an `@` follows the scheme, and not merely somewhere in a path.
pub fn suspect(after: &[u8]) -> bool {
    match after.get(run(after, |byte| byte > b' ' && !b":@/".contains(&byte))) {
        Some(b':') => credentials_part(after).contains(&b'@'),
        first => first == Some(&b'@'),
    }
}

/// The password of the URL whose scheme ends at `start`.
pub fn password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let rest = credentials_part(&text[start..]);
    let authority = &rest[..run(rest, |byte| byte != b'/')];
    let end = match memchr::memrchr(b'@', authority) {
        Some(at) if is_whole_host(&authority[at + 1..]) => at,
        first => end_past_slash(rest, authority.len()).or(first)?,
    };
    let user = &rest[..end];
    let Some(colon) = memchr::memchr(b':', user) else {
        // A token in the user's place.
        return (user.iter().all(|&byte| is_word(byte)) && looks::is_key(user)).then_some(start..start + end);
    };
    let password = &user[colon + 1..];
    let digits = run(password, |byte| byte.is_ascii_digit());
    let is_port = digits > 0
        && matches!(password.get(digits), Some(b'?' | b',' | b'\'' | b'\\'))
        && !looks::is_random(password);
    let is_image = rest[end..].starts_with(b"@sha256:");
    // GitHub also takes a token as the user, with a fixed word or nothing for its password.
    if matches!(password, b"" | b"x-oauth-basic" | b"x") && looks::is_key(&user[..colon]) {
        return Some(start..start + colon);
    }
    (!is_port && !is_image && !looks::is_placeholder(password)).then_some(start + colon + 1..start + end)
}

/// Whether `host` is clearly a host, and not the middle of a password that holds both an `@` and a slash.
fn is_whole_host(host: &[u8]) -> bool {
    let name = run(host, |byte| is_word(byte) || byte == b'.');
    match &host[name..] {
        [] => host.contains(&b'.'),
        [b':', port @ ..] => port.len() > 1 && port.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// The `@` that ends a password with a slash in it. The first slash is at `slash`.
fn end_past_slash(rest: &[u8], slash: usize) -> Option<usize> {
    let colon = memchr::memchr(b':', &rest[..slash])?;
    let first = slash + memchr::memchr(b'@', &rest[slash..])?;
    let end = first + memchr::memrchr(b'@', &rest[first..][..run(&rest[first..], |byte| byte != b'/')])?;
    let (user, start, password) = (&rest[..colon], &rest[colon + 1..slash], &rest[colon + 1..end]);
    // The slash may instead start a path with an `@` in it, after a port, a drive letter or a host: `host:80/@me`.
    let may_be_path = (start.is_empty() && user.len() == 1)
        || (matches!(start.len(), 2..=5) && start.iter().all(u8::is_ascii_digit))
        || (start.len() > 3 && looks::is_placeholder(start))
        || start == b"port"
        || user.starts_with(b"[")
        || rest[..slash].contains(&b'@');
    let is_password = !may_be_path
        || (password.iter().all(|&byte| is_base64(byte)) && looks::is_random(password))
        || (!password.contains(&b'.')
            && password
                .split(|&byte| byte == b'/')
                .any(|part| !part.contains(&b'=') && !looks::is_identifier(part) && looks::is_random(part)));
    is_password.then_some(end)
}

/// The password of `user:password@tcp(host)`, whose `@` is at `at`.
pub fn dsn_password(text: &[u8], at: usize) -> Option<Range<usize>> {
    let word = at - run_back(tail(&text[..at], 256), |byte| byte > b' ' && !value::is_quote(byte));
    let start = word + memchr::memchr(b':', &text[word..at])? + 1;
    (!text[start..].starts_with(b"//") && !looks::is_placeholder(&text[start..at])).then_some(start..at)
}

/// The last field of `host:5432:database:user:password`, whose database starts at `start`.
pub fn pgpass_password(text: &[u8], mut start: usize) -> Option<Range<usize>> {
    for _field in ["database", "user"] {
        start += run(head(&text[start..], 64), |byte| is_word(byte) || b"*.@".contains(&byte));
        start += text[start..].starts_with(b":").then_some(1)?;
    }
    value::if_secret(text, start, |password| !looks::is_placeholder(password))
}

//! Facts: what is drawn from a payload before it is trimmed, and kept under the line's `observe` key.
//!
//! They hold names and numbers only, since every capture mode keeps them. They are stored data.

use observe_json::Envelope;
use observe_model::extension::DeniedBy;
use observe_model::own::read_stored;
use observe_model::settlement::Settlement;
use observe_model::usage::{Price, StoredCall};
use serde::{Deserialize, Serialize};

use crate::Trust;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Facts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// As `Call::api`. It may come from a path, which `metadata` capture leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<String>,
    /// Equal for equal tool calls, and for equal outcomes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// The size of a prompt's or a tool result's whole text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    /// In a transcript, the price of each model's totals at a shutdown: the session's, then each agent's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub estimates: Vec<Option<Price>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied_by: Option<DeniedBy>,
    /// Whether the payload's output count leaves out the reasoning, which is then added to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_reasoning_beside: bool,
    /// Whether an event of a type that we don't know reports credits.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_credits: bool,
    /// For a message that holds several tool calls or results, the facts of each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Facts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub implied: Vec<Implied>,
}

impl Facts {
    /// The facts that the line holds. If it holds none and may never have had them drawn, they are drawn now.
    pub(crate) fn of_line(line: &Envelope, trust: Trust, draw: impl FnOnce() -> Option<Self>) -> Self {
        line.observe
            .and_then(read_stored)
            .or_else(|| trust.redactor().and_then(|_| draw()))
            .unwrap_or_default()
    }
}

/// An event that a message doesn't state, but that follows from it and the messages before it. Each is named after
/// the `Event` that it stands for, and any text for that comes from the message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Implied {
    SessionStart { resumed: bool, announces_end: bool },
    RuntimeLost,
    BranchChange,
    Prompt,
    TurnDue,
    TurnStart,
    TurnEnd,
    Call(StoredCall),
    Context { tokens: u64, limit: u64 },
    CompactionStart,
    PermissionWait,
    TotalsDue,
    Settled(Settlement),
    Error,
    SubagentEnd { id: String, cancelled: bool },
    Idle { aborted: bool },
    Shutdown,
}

const ENDS_WORD: [bool; 256] = {
    let (mut table, mut rest) = ([false; 256], b" \t\r()[]<>,=\"'/" as &[u8]);
    while let [byte, more @ ..] = rest {
        (table[*byte as usize], rest) = (true, more);
    }
    table
};

/// A tool's output without what differs between two runs of the same command: ids, clock times and durations.
/// Plain counts stay, since "3 failed" and "2 failed" are different outcomes. Only the ends of a long one count.
pub fn without_noise(outcome: &str) -> Vec<u8> {
    const END: usize = 1024;
    const UNITS: [&[u8]; 7] = [b"ms", b"s", b"ns", b"us", b"sec", b"seconds", b"m"];
    let bytes = outcome.as_bytes();
    let ends =
        if bytes.len() > 2 * END { [&bytes[..END], &bytes[bytes.len() - END..]] } else { [bytes, &[]] };
    let mut out = Vec::with_capacity(2 * END);
    for (index, end) in ends.into_iter().enumerate() {
        // A duration that grew by a digit shifts a cut, so the lines that a cut goes through are left out.
        let mut lines = end.split(|&byte| byte == b'\n');
        if bytes.len() > 2 * END && end.contains(&b'\n') {
            if index == 0 {
                lines.next_back()
            } else {
                lines.next()
            };
        }
        let words = lines.flat_map(|line| line.split(|&byte| ENDS_WORD[usize::from(byte)]));
        let mut words = words.filter(|word| !word.is_empty()).peekable();
        let (mut after_label, mut after_temp) = (false, false);
        while let Some(word) = words.next() {
            let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
            let is_count = digits == word.len() && digits < 5;
            let is_timed = || words.peek().is_some_and(|next| UNITS.contains(next));
            // A temporary folder's name is random.
            let is_random = std::mem::replace(&mut after_temp, word == b"tmp" || word == b"T");
            if !is_random
                && (digits == 0 || (is_count && !after_label && !{ is_timed }()) || is_name(word, digits))
            {
                out.extend_from_slice(word);
                out.push(b' ');
            }
            let label = word.strip_suffix(b":").unwrap_or(word);
            after_label = label.ends_with(b"Id") || [&b"id"[..], b"pid", b"PID", b"port"].contains(&label);
        }
    }
    out
}

/// Whether a word with digits is a name such as `step2` or `auth.ts:14`, rather than an id or a time.
fn is_name(word: &[u8], digits: usize) -> bool {
    let is_hex = word.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    word.ends_with(b"%") || (word[0].is_ascii_alphabetic() && digits < 5 && !is_hex)
}

#[cfg(test)]
mod tests {
    use super::without_noise;

    #[test]
    fn ids_times_and_durations_make_no_difference_to_an_outcome() {
        let first = "FAIL 12:01:02 in 1.52s (took 31 ms) pid 812 job 3fa9c1e0\n<shellId: 1 completed with exit code 1>";
        let again = "FAIL 12:01:09 in 0.9s (took 7 ms) pid 977 job b77d02aa\n<shellId: 14 completed with exit code 1>";
        assert_eq!(without_noise(first), without_noise(again));
        assert_eq!(without_noise("no /tmp/jest-kqzvx/a.js"), without_noise("no /tmp/jest-b7mnp/a.js"));
    }

    #[test]
    fn counts_and_names_do() {
        assert_ne!(without_noise("3 failed"), without_noise("2 failed"));
        assert_ne!(without_noise("wrote part1.txt"), without_noise("wrote part2.txt"));
        assert_ne!(without_noise("40% done"), without_noise("60% done"));
    }
}

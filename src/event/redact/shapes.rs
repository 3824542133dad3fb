//! Vendors' tokens, known by a prefix and the run of characters after it.

use std::ops::Range;

use super::{head, is_word, run, run_back, tail};

#[derive(Clone, Copy)]
enum Alphabet {
    Hex,
    UpperCase,
    Alphanumeric,
    /// Base64url.
    Word,
    /// Base64url with a capital early on, which names such as `sk-learn-pipeline-example` lack.
    MixedWord,
    Dotted,
    Path,
}

impl Alphabet {
    fn holds(self, byte: u8) -> bool {
        match self {
            Self::Hex => byte.is_ascii_hexdigit(),
            Self::UpperCase => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Self::Alphanumeric => byte.is_ascii_alphanumeric(),
            Self::Word | Self::MixedWord => is_word(byte),
            Self::Dotted => is_word(byte) || matches!(byte, b'.' | b'~'),
            Self::Path => is_word(byte) || byte == b'/',
        }
    }
}

pub struct Shape {
    pub prefixes: &'static [&'static str],
    alphabet: Alphabet,
    /// The fewest characters after the prefix. Below the real length, so that a cut token is caught too.
    shortest: usize,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Anywhere,
    /// The prefix also ends ordinary words, as `sk-` ends `task-`, or turns up by chance in base64.
    WordStart,
    /// The prefix is a public address, and stays.
    AfterPrefix,
    /// The prefix is a marker inside the token.
    Inside,
}

const fn shape(
    prefixes: &'static [&'static str],
    alphabet: Alphabet,
    shortest: usize,
    place: Place,
) -> Shape {
    Shape { prefixes, alphabet, shortest, place }
}

use Alphabet::{Alphanumeric, Dotted, Hex, MixedWord, Path, UpperCase, Word};
use Place::{AfterPrefix, Anywhere, Inside, WordStart};

pub static SHAPES: &[Shape] = &[
    // GitHub
    shape(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Alphanumeric, 16, Anywhere),
    shape(&["github_pat_"], Word, 22, Anywhere),
    // GitHub's stateless installation tokens: an app's id and a JWT
    shape(&["ghs_"], Dotted, 36, WordStart),
    // OpenAI, Anthropic, OpenRouter, and the many that copy their prefix
    shape(&["sk-proj-", "sk-svcacct-", "sk-admin-", "sk-ant-", "sk-or-v1-"], Word, 16, WordStart),
    shape(&["sk-ant-api", "sk-ant-oat", "sk-ant-admin"], Word, 20, Anywhere),
    shape(&["sk-"], Alphanumeric, 20, WordStart),
    shape(&["sk-"], MixedWord, 20, WordStart),
    // Hugging Face, Groq, xAI, Perplexity, Replicate
    shape(&["hf_", "gsk_", "xai-", "pplx-", "r8_"], Alphanumeric, 30, WordStart),
    // AWS
    shape(&["AKIA", "ASIA", "ABIA"], UpperCase, 16, WordStart),
    // Google
    shape(&["AIza"], Word, 30, WordStart),
    shape(&["ya29.", "GOCSPX-"], Dotted, 20, Anywhere),
    // Azure: Entra client secrets, then storage, AI and DevOps keys
    shape(&["7Q~", "8Q~"], Dotted, 30, Inside),
    shape(&["JQQJ99"], Alphanumeric, 20, Inside),
    // npm, PyPI, RubyGems, Docker Hub
    shape(&["npm_", "rubygems_"], Alphanumeric, 30, Anywhere),
    shape(&["pypi-AgE", "dckr_pat_"], Word, 20, Anywhere),
    // Slack, Discord
    shape(&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-", "xapp-1-"], Word, 10, Anywhere),
    shape(&["hooks.slack.com/services/", "discord.com/api/webhooks/"], Path, 20, AfterPrefix),
    // Stripe
    shape(&["sk_live_", "rk_live_", "whsec_"], Alphanumeric, 16, Anywhere),
    shape(&["sk_test_", "rk_test_"], Alphanumeric, 16, WordStart),
    // GitLab
    shape(&["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-"], Dotted, 20, Anywhere),
    shape(&["glrtr-", "glagent-", "glsoat-", "glft-", "glimt-", "glwt-", "glffct-"], Dotted, 20, Anywhere),
    // DigitalOcean, Shopify, Databricks, Supabase
    shape(&["dop_v1_", "doo_v1_", "shpat_", "shpss_", "dapi", "sbp_"], Hex, 32, WordStart),
    // SendGrid, Vault
    shape(&["SG.", "hvs."], Dotted, 60, WordStart),
    // Atlassian, Grafana, Linear, Postman, Sentry, Supabase, age
    shape(&["ATATT3", "glsa_", "lin_api_", "PMAK-", "sntryu_", "sb_secret_"], Word, 30, WordStart),
    shape(&["AGE-SECRET-KEY-1"], UpperCase, 30, Anywhere),
    // A JOSE header that opens with `alg`, for the tokens whose second part is not JSON
    shape(&["eyJhbGci"], Dotted, 30, Anywhere),
];

impl Shape {
    pub fn suspect(&self, after: &[u8]) -> bool {
        let start = head(after, self.shortest);
        run(start, |byte| self.alphabet.holds(byte)) == self.shortest
            && (!matches!(self.alphabet, MixedWord) || start.iter().any(u8::is_ascii_uppercase))
    }

    pub fn secret(&self, text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
        let before = &text[..prefix.start];
        let holds = |byte| self.alphabet.holds(byte);
        let start = match self.place {
            WordStart if !ends_word(before) => return None,
            WordStart | Anywhere => prefix.start,
            AfterPrefix => prefix.end,
            Inside => prefix.start - run_back(tail(before, 64), holds),
        };
        let end = prefix.end + run(&text[prefix.end..], holds);
        // A full stop after the token ends the sentence.
        let stop = usize::from(text[end - 1] == b'.');
        Some(start..end - stop)
    }
}

/// Whether a new word starts after `text`. An escape such as `\n`, `%20` or a colour ends in a letter
/// or a digit, but is no part of a word.
fn ends_word(text: &[u8]) -> bool {
    match text {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] | [] => true,
        [rest @ .., b'm' | b'K'] => {
            let parameters = run_back(tail(rest, 24), |byte| byte.is_ascii_digit() || byte == b';');
            rest[..rest.len() - parameters].ends_with(b"[")
        }
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

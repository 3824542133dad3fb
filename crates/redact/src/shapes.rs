//! Vendors' tokens, known by a prefix and the run of characters after it.

use std::ops::Range;

use super::{head, is_base64, is_word, looks, run, run_back, tail};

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
    /// Base64 in either alphabet, or parts of it that are joined by `_` or `-`.
    Base64,
    DottedBase64,
    /// Groups of capitals and digits, joined by `-`.
    Grouped,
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
            Self::Base64 => is_base64(byte) || is_word(byte),
            Self::DottedBase64 => is_base64(byte) || is_word(byte) || byte == b'.',
            Self::Grouped => byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'-',
            Self::Path => is_word(byte) || b"/@+".contains(&byte),
        }
    }
}

pub struct Shape {
    pub prefixes: &'static [&'static str],
    alphabet: Alphabet,
    /// The fewest characters after the prefix. It is below the real length, so that a truncated token is caught too.
    shortest: usize,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Anywhere,
    /// The prefix also ends ordinary words, as `sk-` ends `task-`, or turns up by chance in base64.
    WordStart,
    /// The prefix also starts ordinary names, so the rest must look random.
    BeforeRandom,
    /// The prefix is common inside base64 data, so the token must be a word by itself.
    Alone,
    /// The prefix is a public address, so only what follows it is masked.
    AfterPrefix,
    /// The token starts with a long number, which the prefix follows.
    AfterNumber,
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

use Alphabet::{Alphanumeric, Base64, Dotted, DottedBase64, Grouped, Hex, MixedWord, Path, UpperCase, Word};
use Place::{AfterNumber, AfterPrefix, Alone, Anywhere, BeforeRandom, Inside, WordStart};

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
    shape(&["hf_", "gsk_", "xai-", "pplx-", "r8_", "api_org_"], Alphanumeric, 30, WordStart),
    // AWS: key ids, then Bedrock's long-lived and short-lived keys
    shape(&["AKIA", "ASIA", "ABIA", "ACCA"], UpperCase, 16, WordStart),
    shape(&["A3T"], UpperCase, 17, WordStart),
    shape(&["ABSK"], Base64, 60, WordStart),
    shape(&["bedrock-api-key-YmVk"], Base64, 20, Anywhere),
    // Alibaba, Yandex
    shape(&["LTAI"], Alphanumeric, 16, BeforeRandom),
    shape(&["AQVN"], Word, 35, BeforeRandom),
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
    shape(&["xoxo-", "xapp-"], Word, 20, BeforeRandom),
    shape(&["hooks.slack.com/services/", "hooks.slack.com/workflows/"], Path, 20, AfterPrefix),
    shape(&["hooks.slack.com/triggers/"], Path, 20, AfterPrefix),
    shape(&["discord.com/api/webhooks/", "discordapp.com/api/webhooks/"], Path, 20, AfterPrefix),
    // OAuth's codes, and the keys of Azure's functions
    shape(&["?code=", "&code="], Base64, 20, AfterPrefix),
    // Teams
    shape(&[".office.com/webhookb2/", ".office.com/webhook/"], Path, 20, AfterPrefix),
    // Telegram: a bot's number comes first
    shape(&[":AA"], Word, 32, AfterNumber),
    // Stripe
    shape(&["sk_live_", "rk_live_", "whsec_"], Alphanumeric, 16, Anywhere),
    shape(&["sk_test_", "rk_test_", "sk_prod_", "rk_prod_"], Alphanumeric, 16, WordStart),
    // GitLab
    shape(&["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-"], Dotted, 20, Anywhere),
    shape(&["glrtr-", "glagent-", "glsoat-", "glft-", "glimt-", "glwt-", "glffct-"], Dotted, 20, Anywhere),
    shape(&["GR1348941", "_gitlab_session="], Word, 20, Anywhere),
    // DigitalOcean, Shopify, Databricks, Supabase
    shape(&["dop_v1_", "doo_v1_", "shpat_", "shpss_", "dapi", "sbp_"], Hex, 32, WordStart),
    shape(&["dor_v1_", "shpca_", "shppa_"], Hex, 32, WordStart),
    // SendGrid, Vault
    shape(&["SG."], Dotted, 60, WordStart),
    shape(&["hvs.", "hvb.", "hvr."], Word, 24, BeforeRandom),
    // Atlassian, Grafana, Linear, Postman, Sentry, Supabase, age
    shape(&["ATATT3", "glsa_", "lin_api_", "PMAK-", "sntryu_", "sb_secret_"], Word, 30, WordStart),
    shape(&["AGE-SECRET-KEY-1"], UpperCase, 30, Anywhere),
    // Grafana's older keys and cloud tokens, Sentry's organization tokens, 1Password's service accounts, Fly.io
    shape(&["eyJrIjoi", "sntrys_", "ops_eyJ"], Base64, 40, Anywhere),
    shape(&["glc_", "fm1a_", "fm1r_", "fm2_", "fo1_"], Base64, 32, BeforeRandom),
    // 1Password's secret keys
    shape(&["A3-"], Grouped, 36, WordStart),
    // Terraform, Authress
    shape(&[".atlasv1."], Base64, 40, Inside),
    shape(&[".acc_", ".acc-"], DottedBase64, 41, Inside),
    // Pulumi, SonarQube, Mailgun, Shippo, Intra42
    shape(&["pul-", "squ_", "sqp_", "sqa_", "key-"], Hex, 32, WordStart),
    shape(&["shippo_live_", "shippo_test_", "s-s4t2ud-", "s-s4t2af-"], Hex, 32, WordStart),
    // Adobe, Artifactory, ClickHouse, Clojars, EasyPost, Facebook
    shape(&["p8e-", "CLOJARS_", "clojars_"], Alphanumeric, 30, BeforeRandom),
    shape(&["AKCp", "cmVmd", "EZAK", "EZTK"], Alphanumeric, 50, BeforeRandom),
    shape(&["4b1d"], MixedWord, 38, BeforeRandom),
    shape(&["EAAM", "EAAC"], Alphanumeric, 100, BeforeRandom),
    // Infracost, Notion, Prefect, ReadMe, SettleMint
    shape(&["ico-", "ntn_", "pnu_", "rdme_"], Alphanumeric, 30, BeforeRandom),
    shape(&["sm_aat_", "sm_pat_", "sm_sat_"], Alphanumeric, 16, WordStart),
    // Brevo, Cloudflare, Defined Networking, Duffel, Frame.io, Heroku, OpenShift, Scalingo, Sourcegraph
    shape(&["xkeysib-", "dnkey-", "duffel_test_", "duffel_live_", "fio-u-"], Base64, 36, BeforeRandom),
    shape(&["HRKU-", "sha256~", "tk-us-", "sgp_"], Word, 36, BeforeRandom),
    shape(&["v1.0-"], Word, 120, BeforeRandom),
    // Flutterwave, New Relic, Octopus, Square, Plaid, Tailscale
    shape(&["FLWSECK_TEST-", "FLWSECK-"], Word, 12, Anywhere),
    shape(&["NRAK-", "NRII-", "NRJS-", "sq0atp-", "sq0csp-"], Word, 19, WordStart),
    shape(&["API-"], UpperCase, 26, BeforeRandom),
    shape(&["EAAA"], Word, 56, Alone),
    shape(
        &["access-sandbox-", "access-development-", "access-production-", "tskey-"],
        Word,
        30,
        BeforeRandom,
    ),
    // Doppler, Dynatrace, PlanetScale, Typeform, Harness, Dropbox, Mapbox
    shape(&["dp.pt.", "dp.st.", "dp.sa.", "dp.ct.", "dt0c01.", "tfp_"], DottedBase64, 40, BeforeRandom),
    shape(&["pscale_tkn_", "pscale_oauth_", "pscale_pw_"], DottedBase64, 30, WordStart),
    shape(&["pat.", "sat.", "sk.eyJ"], Dotted, 64, BeforeRandom),
    shape(&["sl.A", "sl.B", "sl.C", "sl.u"], DottedBase64, 130, BeforeRandom),
    // A JWT in base64, as a Kubernetes secret holds it
    shape(&["ZXlKaGJHY2lPaU", "ZXlKMGVYQWlPaU", "ZXlKcmFXUWlP"], Base64, 30, Anywhere),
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
        let sample = &text[prefix.end..][..run(head(&text[prefix.end..], 96), holds)];
        let start = match self.place {
            WordStart | BeforeRandom | Alone if !ends_word(before) => return None,
            BeforeRandom | Alone | Inside if !looks::is_random(sample) => return None,
            Alone if matches!(before, [.., b'+' | b'/' | b'-' | b'_']) || sample.len() > 64 => return None,
            WordStart | BeforeRandom | Alone | Anywhere => prefix.start,
            AfterNumber => match run_back(tail(before, 16), |byte| byte.is_ascii_digit()) {
                digits @ 5.. => prefix.start - digits,
                _ => return None,
            },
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
pub fn ends_word(text: &[u8]) -> bool {
    match text {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] | [] => true,
        [rest @ .., b'm' | b'K'] => {
            let parameters = run_back(tail(rest, 24), |byte| byte.is_ascii_digit() || byte == b';');
            rest[..rest.len() - parameters].ends_with(b"[")
        }
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

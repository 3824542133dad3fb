//! The payloads that report tokens and money.

use std::sync::LazyLock;

use observe_model::own::Baseline;
use observe_model::record::{Breakdown, CodeChanges, Quota, Shutdown};
use observe_model::usage::{Call, Counted, Money, TokenRates, Tokens, Totals};
use regex::Regex;

use super::types::Kind;
use super::{NAMES, providers};
use crate::fields::Fields;

const TOKEN_KEYS: [&str; 5] =
    ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "reasoningTokens"];
const LOW_QUOTA_PERCENTAGE: f64 = 20.0;
const MAX_FILES: usize = 200;

/// Whole words of `modelProvider`, `providerType` and `byokKind` that put a model on the user's machine.
/// `local_user` is not among them, since a gateway on the same machine has that too.
const LOCAL: [&str; 10] = [
    "ollama",
    "llama_cpp",
    "lm_studio",
    "lmstudio",
    "vllm",
    "foundry_local",
    "mlx",
    "local_model",
    "winml",
    "local_managed",
];
const HOUR_SECONDS: u64 = 3600;

/// The call that an event of this kind pays for, not yet priced.
pub fn call_of(kind: Kind, data: &Fields) -> Option<Call> {
    match kind {
        Kind::Usage => Some(call(data)),
        Kind::UsageRecord => Some(call(&data.object("usage"))),
        Kind::ToolEnd => data.raw("toolUsage").map(|_| call(&data.object("toolUsage"))),
        Kind::CompactionEnd => data.raw("compactionTokensUsed").map(|_| compaction(data)),
        Kind::Response => data.raw("modelCall").or(data.raw("responseUsage")).map(|_| response(data)),
        _ => None,
    }
}

/// The rates at which a call was billed, if they are given. Without a rate of its own, a cache write costs as input does.
pub fn rates(fields: &Fields) -> Option<TokenRates> {
    const TYPES: [&str; 4] = ["input", "cache_read", "cache_write", "output"];
    let mut rates = [None; 4];
    for detail in fields.object("copilotUsage").list("tokenDetails") {
        if let Some(index) = TYPES.iter().position(|name| detail.is("tokenType", name)) {
            let rate =
                detail.number("costPerBatch").zip(detail.number("batchSize")).map(|(cost, size)| cost / size);
            rates[index] = rate.filter(|rate| rate.is_finite() && *rate >= 0.0);
        }
    }
    let [input, cache_read, cache_write, output] = rates;
    Some(TokenRates {
        input: input?,
        cache_read: cache_read?,
        cache_write: cache_write.or(input)?,
        output: output?,
    })
}

fn call(fields: &Fields) -> Call {
    call_with(fields, TOKEN_KEYS)
}

fn call_with(fields: &Fields, keys: [&str; 5]) -> Call {
    let counts = keys.map(|key| fields.count(key));
    let status = fields.string("aiCreditsStatus");
    let credits = fields.object("copilotUsage").amount("totalNanoAiu");
    let own_provider = fields.flag("isByok");
    // With a provider of the user's own, no credits means that the bill is elsewhere.
    let is_free = own_provider == Some(false) && status.as_deref().is_none_or(|status| status == "complete");
    let provider = match own_provider {
        Some(false) => Some(NAMES.seller.into()),
        _ => fields.name("modelProvider").map(|word| word.to_lowercase()),
    };
    let is_local = |key| fields.string(key).is_some_and(|word| LOCAL.contains(&&*word));
    Call {
        model: fields.name("model"),
        tokens: tokens(counts),
        has_usage: counts[0].is_some() && counts[1].is_some(),
        has_invalid_count: keys.iter().zip(counts).any(|(key, count)| count.is_none() && fields.has(key)),
        duration_ms: fields.amount("duration").unwrap_or(0),
        own_provider,
        provider: provider.as_deref().filter(|word| *word != "other").map(providers::trace_name),
        seller: provider.as_deref().and_then(providers::seller),
        api: api(fields).filter(|_| own_provider == Some(true)),
        is_local: ["modelProvider", "providerType", "byokKind"].into_iter().any(is_local),
        hour_cache_write: counts[3]
            .filter(|_| fields.count("cacheTtlSeconds") >= Some(HOUR_SECONDS))
            .unwrap_or(0),
        web_searches: 0,
        more_requests: fields.count("requestCount").unwrap_or(1).saturating_sub(1),
        billed: credits.filter(|&credits| credits > 0 || is_free).map(Money),
        is_billed_in_part: status.is_some_and(|status| status == "partial"),
        sdk_cost: fields.number("cost").filter(|cost| (0.0..1e9).contains(cost)),
        price: None,
    }
}

fn compaction(end: &Fields) -> Call {
    const OLDER_KEYS: [&str; 5] = ["input", "output", "cachedInput", "cacheWriteTokens", "reasoningTokens"];
    let used = end.object("compactionTokensUsed");
    let is_older = used.has(OLDER_KEYS[0]) && !used.has(TOKEN_KEYS[0]);
    let call = call_with(&used, if is_older { OLDER_KEYS } else { TOKEN_KEYS });
    Call { model: call.model.or_else(|| end.name("model")), ..call }
}

/// The raw response has the provider's own words for its usage.
fn response(data: &Fields) -> Call {
    let usage = data.object("responseUsage");
    let (prompt, completion) =
        (usage.object("prompt_tokens_details"), usage.object("completion_tokens_details"));
    let counts = [
        usage.count("prompt_tokens"),
        usage.count("completion_tokens"),
        prompt.count("cached_tokens"),
        prompt.count("cache_creation_tokens").or(prompt.count("cache_write_tokens")),
        completion.count("reasoning_tokens"),
    ];
    Call {
        model: data.object("modelCall").name("model"),
        tokens: tokens(counts),
        has_usage: counts[0].is_some() && counts[1].is_some(),
        duration_ms: data.amount("modelCallDurationMs").unwrap_or(0),
        billed: data
            .object("copilotUsage")
            .amount("total_nano_aiu")
            .filter(|&credits| credits > 0)
            .map(Money),
        ..Call::default()
    }
}

/// Whether a call's output count leaves out its reasoning. That of xAI's chat API always does.
pub fn has_reasoning_beside(kind: Kind, data: &Fields, call: &Call) -> bool {
    let is_chat = || {
        let fields = if kind == Kind::UsageRecord { &data.object("usage") } else { data };
        fields.string("apiEndpoint").is_none_or(|endpoint| endpoint == "/chat/completions")
    };
    let is_xai =
        call.own_provider == Some(true) && call.model.as_ref().is_some_and(|model| model.starts_with("grok"));
    call.tokens.reasoning > call.tokens.output || (call.tokens.reasoning > 0 && is_xai && is_chat())
}

/// Our output count includes reasoning. One that is smaller than the reasoning can't have included it.
pub fn with_reasoning(tokens: Tokens, is_beside: bool) -> Tokens {
    if is_beside || tokens.reasoning > tokens.output {
        Tokens { output: tokens.output + tokens.reasoning, ..tokens }
    } else {
        tokens
    }
}

/// Whose API the provider speaks. Older runtimes show that only by the path that they call.
fn api(fields: &Fields) -> Option<String> {
    let api = match &*fields.string("providerType").or_else(|| fields.string("apiEndpoint"))? {
        "openai" | "/chat/completions" | "/responses" | "ws:/responses" => "openai",
        "anthropic" | "/v1/messages" => "anthropic",
        "azure" => "azure",
        _ => return None,
    };
    Some(api.into())
}

fn tokens(counts: [Option<u64>; 5]) -> Tokens {
    let [input, output, cache_read, cache_write, reasoning] = counts.map(|count| count.unwrap_or(0));
    Tokens { input, output, cache_read, cache_write, reasoning }
}

/// Whether some field of a payload, at any depth, is an amount of credits that were spent.
pub fn holds_credits(json: &str) -> bool {
    static SPENT: LazyLock<Regex> = LazyLock::new(|| {
        // Within a string a quote is escaped, so only a real key matches.
        let key = r#"[{,]\s*"([a-z_]*(?:aiu|credits?)(?:_?(?:used|spent|consumed|charged|billed))?)""#;
        Regex::new(&format!(r"(?i-u){key}\s*:\s*[0.]*[1-9]")).expect("a valid pattern")
    });
    let is_allowance =
        |key: &str| ["max", "limit", "remaining", "additional"].iter().any(|word| key.contains(word));
    SPENT.captures_iter(json).any(|found| !is_allowance(&found[1].to_ascii_lowercase()))
}

pub fn quota(fields: &Fields, ts: i64) -> Option<Quota> {
    let snapshots = fields.object("quotaSnapshots");
    let limited = snapshots.objects().filter_map(|(name, quota)| {
        let unlimited = quota.flag("isUnlimitedEntitlement") == Some(true)
            || quota.number("entitlementRequests").is_some_and(|requests| requests <= 0.0);
        let remaining_percentage = quota.number("remainingPercentage").filter(|_| !unlimited)?;
        let is_ahead = |date: &String| date.parse().is_ok_and(|at: jiff::Timestamp| at.as_millisecond() > ts);
        let reset_date = quota.name("resetDate").filter(is_ahead);
        Some(Quota {
            name,
            remaining_percentage,
            reset_date,
            low: remaining_percentage <= LOW_QUOTA_PERCENTAGE,
        })
    });
    limited.min_by(|a, b| a.remaining_percentage.total_cmp(&b.remaining_percentage))
}

pub fn shutdown(data: &Fields) -> Shutdown {
    let failed = data.string("shutdownType").is_some_and(|kind| kind == "error");
    Shutdown {
        error: failed.then(|| data.text("errorReason").unwrap_or_else(|| "the runtime shut it down".into())),
        totals: totals(data),
        billed: data.amount("totalNanoAiu").filter(|&credits| credits > 0).map(Money),
        premium_requests: data.number("totalPremiumRequests"),
        api_duration_ms: data.amount("totalApiDurationMs"),
        code_changes: data.raw("codeChanges").map(|_| code_changes(&data.object("codeChanges"))),
        breakdown: Breakdown::default(),
    }
}

/// The totals in the answer to `session.rpc.usage.getMetrics()`.
pub fn runtime_baseline(json: &str) -> Baseline {
    let metrics = Fields::parse(json, None);
    Baseline {
        totals: totals(&metrics),
        credits: metrics.amount("totalNanoAiu").map(Money),
        ..Baseline::default()
    }
}

fn totals(data: &Fields) -> Option<Totals> {
    data.raw("modelMetrics")?;
    let models = data.object("modelMetrics");
    Some(models.objects().map(|(model, metrics)| (model, counted(&metrics))).collect())
}

/// One model's entry in the runtime's totals.
pub fn counted(metrics: &Fields) -> Counted {
    let usage = metrics.object("usage");
    let calls = metrics.object("requests").count("count").unwrap_or(0);
    Counted { calls, tokens: tokens(TOKEN_KEYS.map(|key| usage.count(key))) }
}

fn code_changes(changes: &Fields) -> CodeChanges {
    let files = changes.items("filesModified");
    CodeChanges {
        lines_added: changes.count("linesAdded").unwrap_or(0),
        lines_removed: changes.count("linesRemoved").unwrap_or(0),
        file_count: files.len() as u64,
        files_modified: files.iter().filter_map(|path| changes.text_of(path)).take(MAX_FILES).collect(),
    }
}

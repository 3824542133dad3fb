//! The bundled price list, and the names by which gateways and clouds know its models.

use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{PriceRequest, Usage, UsageKey};
use observe_model::usage::{Call, Money};

use super::whole_input;
use crate::SOURCES;

/// Loads the price list now, so that no call has to wait for it.
pub fn load_price_list(ts: i64) {
    for source in SOURCES {
        // The list loads its parts on first use. A model that it has and one that it lacks touch all of them.
        for model in ["gpt-4.1", "gateway/un.listed"] {
            price(model, &Call::default(), source.names().seller, ts);
        }
    }
}

/// What `call` costs if `model` answered it. `vendor` is the list's id of the runtime's vendor.
pub fn price(model: &str, call: &Call, vendor: &str, ts: i64) -> Option<Money> {
    if call.is_local || call.model.as_deref().is_some_and(is_local_name) {
        return None;
    }
    let is_vendors = call.own_provider == Some(false);
    let listings = listings(model, call, vendor);
    let mut priced = listings.iter().filter_map(|listing| {
        // A vendor may list a model as free with its subscription, which holds only for the calls that it served.
        let holds = |price: &Money| price.0 > 0 || is_vendors || listing.seller != Some(vendor);
        Some((listing, listing.price(call, call.hour_cache_write, ts).filter(holds)?))
    });
    let first = priced.next()?;
    if call.hour_cache_write == 0 || is_vendors {
        return Some(first.1);
    }
    // Cache writes that last an hour cost more. Every seller passes that price on, but not every one lists it.
    let lists_them = |(listing, price): &(&Listing, Money)| listing.price(call, 0, ts) != Some(*price);
    Some(std::iter::once(first).chain(priced).find(lists_them).unwrap_or(first).1)
}

/// One way to look a model up.
struct Listing<'a> {
    /// The list's id of a provider; `None` for the model's maker.
    seller: Option<&'a str>,
    model: &'a str,
}

/// Where to look, from the most exact on.
fn listings<'a>(model: &'a str, call: &'a Call, vendor: &'a str) -> Vec<Listing<'a>> {
    let at = |seller, model| Listing { seller, model };
    // `openrouter/anthropic/claude-sonnet-4.5`, `models/gemini-2.5-pro`, or the ARN of an inference profile.
    let (path, name) = model.rsplit_once('/').unwrap_or(("", model));
    let mut listings = Vec::from_iter(call.seller.as_deref().map(|seller| at(Some(seller), model)));
    if !path.is_empty() {
        let maker_and_name = &model[path.rfind('/').map_or(0, |slash| slash + 1)..];
        listings.push(at(Some("openrouter"), maker_and_name));
    }
    if let Some(bare) = without_bedrock_prefix(name) {
        listings.extend([at(Some("aws"), name), at(None, bare)]);
    }
    let sellers = if call.own_provider == Some(true) { [None, Some(vendor)] } else { [Some(vendor), None] };
    listings.extend(sellers.map(|seller| at(seller, name)));
    listings.extend((!path.is_empty()).then(|| at(None, model)));
    listings
}

/// Bedrock puts a maker, and often a region, before the name: `eu.anthropic.claude-…`.
fn without_bedrock_prefix(name: &str) -> Option<&str> {
    let is_word = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    let mut rest = name;
    while let Some((_, after)) = rest.split_once('.').filter(|(word, _)| is_word(word)) {
        rest = after;
    }
    (rest.len() < name.len()).then_some(rest)
}

/// Whether the name is that of a file or an image on the user's machine: `deepseek-r1:8b`, `ollama/qwen3`.
fn is_local_name(model: &str) -> bool {
    const RUNNERS: [&str; 4] = ["ollama", "lm_studio/", "lmstudio", "mlx-community/"];
    let model = model.to_ascii_lowercase();
    let is_size = |tag: &str| tag.starts_with(|c: char| c.is_ascii_digit()) && tag.contains('b');
    let has_tag = model.rsplit_once(':').is_some_and(|(_, tag)| tag == "latest" || is_size(tag));
    !model.starts_with("arn:")
        && (has_tag || model.contains("gguf") || RUNNERS.iter().any(|runner| model.starts_with(runner)))
}

impl Listing<'_> {
    /// Prices the mean request, since many models cost more by the token once an input passes some size.
    fn price(&self, call: &Call, hour_cache_write: u64, ts: i64) -> Option<Money> {
        let (tokens, requests) = (call.tokens, (1 + call.more_requests) as f64);
        let mean = |count: u64| count as f64 / requests;
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, mean(whole_input(tokens))),
            (UsageKey::OUTPUT_TOKENS, mean(tokens.output)),
            (UsageKey::CACHE_READ_TOKENS, mean(tokens.cache_read)),
            (UsageKey::CACHE_WRITE_TOKENS, mean(tokens.cache_write)),
            (UsageKey::CACHE_WRITE_1H_TOKENS, mean(hour_cache_write)),
            (UsageKey::WEB_SEARCHES, mean(call.web_searches)),
        ]);
        let when = UNIX_EPOCH.checked_add(Duration::from_millis(ts.max(0) as u64))?;
        let mut request = PriceRequest::new(self.model, &usage).with_timestamp(when);
        if let Some(seller) = self.seller {
            request = request.with_provider_id(seller);
        }
        genai_prices::calculate(&request).ok().map(|price| Money::from_usd(price.total_price * requests))
    }
}

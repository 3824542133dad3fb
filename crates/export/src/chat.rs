//! Webhook items as sentences, in the bodies that Slack, Discord and Teams take.
//!
//! A sentence holds agents' names and may hold their text. So each body uses the service's way of showing plain text,
//! and what a service makes a mention or a link of even there is changed.

use observe_config::export::WebhookFormat;
use observe_model::build::FeedTone;
use observe_model::emission::Emission;
use observe_model::snapshot::{BatchState, Snapshot};
use observe_model::text::{counted, duration, plain, short_id, usd};
use observe_reducer::build::feed_line;
use serde_json::{Value, json};

use super::queue::Parcel;

/// Even with each character escaped, one sentence fits in the smallest message.
const MAX_CHARACTERS: usize = 450;

/// How many bytes of sentences a message may hold. Slack takes 3,000 characters in a section, Discord 2,000 in a
/// message, and Teams a body of 28 KB, of which each sentence's wrapping takes some.
pub fn room(format: WebhookFormat) -> usize {
    match format {
        WebhookFormat::Slack => 3000,
        WebhookFormat::Discord => 2000,
        WebhookFormat::Teams | WebhookFormat::Json => 8000,
    }
}

pub fn item(format: WebhookFormat, batch_id: &str, sentence: &str) -> Parcel {
    let text = without_links(&plain(&format!("{}: {sentence}", short_id(batch_id)), MAX_CHARACTERS));
    Parcel::item(match format {
        WebhookFormat::Discord => without_markdown(&text),
        WebhookFormat::Slack => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        WebhookFormat::Teams | WebhookFormat::Json => text,
    })
}

fn without_links(text: &str) -> String {
    const STARTS_OF_LINKS: [&str; 4] = ["www.", "discord.", "discordapp.", "mailto:"];
    let mut out = String::new();
    for c in text.replace("://", "[:]//").replace("](", "] (").chars() {
        out.push(if c == '@' { '＠' } else { c });
        let ends_with = |start: &&str| {
            out.get(out.len().saturating_sub(start.len())..)
                .is_some_and(|end| end.eq_ignore_ascii_case(start))
        };
        if STARTS_OF_LINKS.iter().any(ends_with) {
            out.insert(out.len() - 1, '[');
            out.push(']');
        }
    }
    out
}

/// Discord has no plain text. Each line begins with the batch's id, so signs that count only there need no escape.
fn without_markdown(text: &str) -> String {
    text.chars().flat_map(|c| "\\*_~`|<>[]".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

pub fn body(format: WebhookFormat, parcels: &[Parcel]) -> Value {
    const SUPPRESS_EMBEDS: u8 = 1 << 2;
    let lines: Vec<_> = parcels.iter().map(|parcel| String::from_utf8_lossy(&parcel.bytes)).collect();
    let text = lines.join("\n");
    match format {
        WebhookFormat::Discord => {
            json!({ "content": text, "allowed_mentions": { "parse": [] }, "flags": SUPPRESS_EMBEDS })
        }
        WebhookFormat::Teams => {
            let block =
                |line| json!({ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": line }] });
            let card = json!({ "type": "AdaptiveCard", "version": "1.2", "body": lines.iter().map(block).collect::<Value>() });
            json!({ "type": "message", "attachments": [{ "contentType": "application/vnd.microsoft.card.adaptive", "content": card }] })
        }
        // Slack shows the section, and puts `text` in its notifications.
        WebhookFormat::Slack | WebhookFormat::Json => {
            let section =
                json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } });
            json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "blocks": [section] })
        }
    }
}

/// `None` for the many small steps of a build, which would flood a channel.
pub fn of_emission(emission: &Emission) -> Option<String> {
    let line = feed_line(&emission.body, true)
        .filter(|(tone, _)| !matches!(tone, FeedTone::Action | FeedTone::Thought));
    line.map(|(_, text)| format!("{}.", text.trim_end_matches('.')))
}

/// `quotes` says whether it may hold the first failure's message.
pub fn of_summary(
    Snapshot { state, elapsed_ms, agents, totals, failure, .. }: &Snapshot,
    quotes: bool,
) -> String {
    let ending = if *state == BatchState::Crashed { "crashed" } else { "finished" };
    let agents = counted(agents.iter().filter(|row| row.is_agent()).count() as u64, "agent");
    let cost = totals.estimated_cost.map_or("an unknown cost".into(), |cost| {
        format!("a cost of {}{}", totals.cost_source.mark(), usd(cost))
    });
    let failure = failure.as_ref().map(|failure| {
        let why = if quotes { format!(": {}", failure.message.trim_end_matches('.')) } else { String::new() };
        format!("; {} failed{why}", failure.subagent_name.as_ref().unwrap_or(&failure.agent_name))
    });
    format!(
        "The batch {ending} after {}, with {agents} and {cost}{}.",
        duration(*elapsed_ms),
        failure.unwrap_or_default()
    )
}

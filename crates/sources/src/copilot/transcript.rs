//! What matters only in the runtime's transcripts. They name no session on their lines, have no idle events, and
//! may give usage only as running totals.

use observe_json::Envelope;
use observe_model::record::{Breakdown, Event, Owner, Share};
use observe_model::usage::{Call, Counted, Money, Price};

use super::types::{Kind, kind_of};
use super::usage;
use crate::fields::Fields;
use crate::price::Pricing;
use crate::{Facts, Place};

/// The key of the session's own agent among a shutdown's agents.
const MAIN_AGENT: &str = "main";

pub fn place(line: &Envelope) -> Option<Place> {
    kind_of(&line.type_name).filter(|kind| matches!(kind, Kind::SessionStart | Kind::SessionResume))?;
    let context = Fields::parse(line.data, None).object("context");
    let dir = context.string("gitRoot").or_else(|| context.string("cwd"))?;
    Some(Place { dir: dir.into(), repository: context.string("repository").map(Into::into) })
}

/// Most of a transcript is tool output, which matters only if it holds a charge or reports the session's limit.
pub fn is_read_in_brief(line: &Envelope) -> bool {
    let holds = |word: &str| memchr::memmem::find(line.data.as_bytes(), word.as_bytes()).is_some();
    kind_of(&line.type_name) != Some(Kind::ToolEnd)
        || holds("\"toolUsage\"")
        || holds(super::outcome::OVER_LIMIT)
}

/// Whether `line` is the start of a session, written by a version that keeps its calls in a database.
pub fn keeps_database(line: &Envelope) -> bool {
    const FIRST: [u64; 3] = [1, 0, 78];
    let version = Fields::parse(line.data, None).string("copilotVersion").unwrap_or_default();
    version.split(['.', '-']).map_while(|part| part.parse::<u64>().ok()).ge(FIRST)
}

/// The text that the runtime leaves in both sessions when one is forked. It holds the other session's id.
pub fn fork_note(line: &Envelope) -> Option<String> {
    let data = Some(line)
        .filter(|line| line.type_name == "session.info")
        .map(|line| Fields::parse(line.data, None))?;
    (data.string("infoType")? == "fork").then(|| data.string("message").unwrap_or_default().into())
}

/// The event, for the kinds that mean something else in a transcript than they do live.
pub fn decode(kind: Kind, data: &Fields, facts: &Facts) -> Option<Event> {
    match kind {
        // Another client has joined, and the work goes on.
        Kind::SessionResume if data.flag("sessionWasActive") == Some(true) => Some(Event::Other),
        Kind::Shutdown => {
            let (mut shutdown, mut shares) = (usage::shutdown(data), shares(data));
            for (share, estimate) in shares.iter_mut().zip(&facts.estimates) {
                share.estimate = *estimate;
            }
            shutdown.breakdown = Breakdown { shares, counted_since: data.amount("sessionStartTime") };
            Some(Event::Shutdown(Box::new(shutdown)))
        }
        _ => None,
    }
}

/// The price of each of a shutdown's shares, unless Copilot billed the session.
pub fn estimates(data: &Fields, pricing: Pricing) -> Vec<Option<Price>> {
    let billed = credits(data);
    if billed.is_some_and(|sum| sum.0 > 0) {
        return Vec::new();
    }
    // Calls that went to Copilot cost credits or premium requests.
    let own_provider = (billed.is_some() && data.number("totalPremiumRequests") == Some(0.0)).then_some(true);
    let price = |share: &Share| {
        pricing.price(&Call {
            model: Some(share.model.clone()),
            tokens: share.counted.tokens,
            has_usage: share.counted.tokens.total() > 0,
            more_requests: share.counted.calls.saturating_sub(1),
            own_provider,
            ..Call::default()
        })
    };
    shares(data).iter().map(price).collect()
}

fn credits(data: &Fields) -> Option<Money> {
    data.amount("totalNanoAiu").map(Money)
}

fn with_reasoning(counted: Counted) -> Counted {
    Counted { tokens: usage::with_reasoning(counted.tokens, false), ..counted }
}

/// The session's totals by model, then each agent's.
fn shares(data: &Fields) -> Vec<Share> {
    let mut shares = shares_of(data, None);
    for (id, agent) in data.object("agentMetrics").objects() {
        let owner = if id == MAIN_AGENT {
            Owner::Main
        } else {
            Owner::Subagent { id, name: agent.name("agentDisplayName").or_else(|| agent.name("agentName")) }
        };
        shares.extend(shares_of(&agent, Some(&owner)));
    }
    shares
}

fn shares_of(metrics: &Fields, owner: Option<&Owner>) -> Vec<Share> {
    let models = metrics.object("modelMetrics");
    let share = |(model, figures): (String, Fields)| Share {
        owner: owner.cloned(),
        model,
        counted: with_reasoning(usage::counted(&figures)),
        billed: credits(&figures),
        estimate: None,
        duration_ms: 0,
    };
    let mut shares: Vec<_> = models.objects().map(share).collect();
    if let [only] = &mut shares[..] {
        // The owner's credits can hold a compaction's too, which the reducer takes out again.
        only.billed = only.billed.or_else(|| owner.and(credits(metrics)));
    }
    // The runtime times agents and not models, so each model gets its part by calls.
    let mut left_ms = u128::from(metrics.amount("totalApiDurationMs").unwrap_or(0));
    let mut left_calls: u128 = shares.iter().map(|share| u128::from(share.counted.calls)).sum();
    for share in &mut shares {
        let calls = u128::from(share.counted.calls);
        let part = (left_ms * calls).checked_div(left_calls).unwrap_or(0);
        (share.duration_ms, left_ms, left_calls) = (part as u64, left_ms - part, left_calls - calls);
    }
    shares
}

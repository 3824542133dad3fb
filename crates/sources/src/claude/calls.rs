//! A session's model calls: each is booked once, by its id, as soon as its best count is known.

use foldhash::{HashMap, HashSet};
use observe_model::settlement::{Coverage, LateCharge, Settlement};
use observe_model::usage::{Charge, Money, Price, StoredCall, Tally, UNKNOWN_MODEL};
use xxhash_rust::xxh3::xxh3_64;

use super::account::{Account, AgentId};
use super::figures::Figures;
use super::message::Message;
use super::totals::RunningTotals;
use super::types::Kind;
use crate::facts::Implied;
use crate::fields::Fields;
use crate::price::Pricing;

pub struct Calls {
    pub account: Account,
    pub totals: RunningTotals,
    callers: HashMap<AgentId, Caller>,
    /// Hashes of the ids of the calls that are booked, and of other messages that must count only once.
    counted: HashSet<u64>,
    /// The output that is booked for the own agent's calls since the latest result.
    main_output: u64,
    context_limit: Option<u64>,
    /// How many prompts have come since the latest totals.
    pub prompts: u32,
}

/// What is known of one agent's calls.
#[derive(Default)]
struct Caller {
    /// Since when it has waited for its next call, as far as is known.
    waiting_since: Option<i64>,
    /// Whether a turn has been announced whose call is not booked yet.
    is_turn_open: bool,
    /// A call whose stream has begun. The stream's end will bring its true output.
    streaming: Option<Seen>,
    latest: Option<(Seen, Option<Price>)>,
}

#[derive(Clone)]
struct Seen {
    id: Option<String>,
    model: String,
    figures: Figures,
}

impl Seen {
    fn of(answer: &Fields) -> Self {
        let model = answer.name("model").unwrap_or_else(|| UNKNOWN_MODEL.into());
        Self { id: answer.name("id"), model, figures: Figures::of_call(&answer.object("usage")) }
    }
}

impl Default for Calls {
    fn default() -> Self {
        Self {
            account: Account::default(),
            totals: RunningTotals::from_zero(),
            callers: HashMap::default(),
            counted: HashSet::default(),
            main_output: 0,
            context_limit: None,
            prompts: 0,
        }
    }
}

impl Calls {
    /// Returns whether the id has not been noted before. A message without one is always new.
    pub fn note_id(&mut self, id: Option<&str>) -> bool {
        id.is_none_or(|id| self.counted.insert(xxh3_64(id.as_bytes())))
    }

    pub fn note_wait(&mut self, agent: &AgentId, ts: i64) {
        self.callers.entry(agent.clone()).or_default().waiting_since = Some(ts);
    }

    pub fn open_turn(&mut self, agent: &AgentId, out: &mut Vec<Implied>) {
        if !std::mem::replace(&mut self.callers.entry(agent.clone()).or_default().is_turn_open, true) {
            out.push(Implied::TurnStart);
        }
    }

    /// The agent's work has ended. Returns whether that has cut a stream off, which is paid for but never counted.
    pub fn end_work(&mut self, agent: &AgentId) -> bool {
        let caller = self.callers.entry(agent.clone()).or_default();
        (caller.is_turn_open, caller.waiting_since) = (false, None);
        self.drop_stream(agent)
    }

    fn drop_stream(&mut self, agent: &AgentId) -> bool {
        let cut = self.callers.get_mut(agent).and_then(|caller| caller.streaming.take());
        cut.map(|call| self.account.suspects.insert((agent.clone(), Some(call.model)))).is_some()
    }

    pub fn note_kill(&mut self) {
        (self.callers, self.main_output) = (HashMap::default(), 0);
        self.account.note_kill();
    }

    /// Returns whether an earlier stream was cut off.
    pub fn start_stream(&mut self, agent: &AgentId, answer: &Fields, out: &mut Vec<Implied>) -> bool {
        let call = Seen::of(answer);
        let is_counted = call.id.as_ref().is_some_and(|id| self.counted.contains(&xxh3_64(id.as_bytes())));
        if is_counted || self.is_streaming(agent, &call) {
            return false;
        }
        let was_cut = self.drop_stream(agent);
        self.open_turn(agent, out);
        self.callers.entry(agent.clone()).or_default().streaming = Some(call);
        was_cut
    }

    fn is_streaming(&self, agent: &AgentId, call: &Seen) -> bool {
        self.callers
            .get(agent)
            .and_then(|caller| caller.streaming.as_ref())
            .is_some_and(|open| open.id == call.id)
    }

    /// The runtime makes up an end without a reason for a stream that it has cut off.
    pub fn end_stream(&mut self, agent: &AgentId, event: &Fields, pricing: Pricing, out: &mut Vec<Implied>) {
        let has_reason = event.object("delta").raw("stop_reason").is_some();
        let caller = self.callers.entry(agent.clone()).or_default();
        if let Some(call) = caller.streaming.take_if(|_| has_reason) {
            let figures = call.figures.zip(Figures::of_call(&event.object("usage")), u64::max);
            self.book(agent, Seen { figures, ..call }, pricing, out);
        }
    }

    /// Takes an answer, or one block of it. Returns whether it shows that an earlier stream was cut off.
    pub fn note_answer(
        &mut self,
        agent: &AgentId,
        message: &Message,
        pricing: Pricing,
        out: &mut Vec<Implied>,
    ) -> bool {
        let (call, is_whole) = (Seen::of(&message.inner), message.kind == Kind::ApiMessage);
        if self.is_streaming(agent, &call) {
            if !is_whole {
                return false;
            }
            self.callers.entry(agent.clone()).or_default().streaming = None;
        }
        let is_new = call.id.as_ref().is_none_or(|id| !self.counted.contains(&xxh3_64(id.as_bytes())));
        let was_cut = is_new && self.drop_stream(agent);
        let is_aborted = message.data.flag("aborted") == Some(true);
        if is_new && (is_aborted || message.inner.raw("stop_reason").is_none()) {
            self.account.suspects.insert((agent.clone(), Some(call.model.clone())));
        }
        if !is_aborted {
            self.book(agent, call, pricing, out);
        }
        was_cut
    }

    /// Takes the usage in the result of the call that started a sub-agent. It is that of the sub-agent's last call
    /// alone, which the stream may have left out, or given with a placeholder.
    pub fn note_last_call(
        &mut self,
        agent: &AgentId,
        details: &Fields,
        pricing: Pricing,
        out: &mut Vec<Implied>,
    ) {
        let figures = Figures::of_call(&details.object("usage"));
        let latest =
            self.callers.get(agent).and_then(|caller| caller.latest.as_ref()).map(|(call, _)| call.clone());
        let model = latest.as_ref().map(|call| call.model.clone()).or_else(|| details.name("resolvedModel"));
        // A poll may have brought that call already, and it can't be told apart there.
        let Some(model) = model.filter(|_| figures.has_usage() && !self.totals.has_been_polled()) else {
            return;
        };
        let id = latest.filter(|call| call.figures.input() == figures.input()).and_then(|call| call.id);
        self.callers.entry(agent.clone()).or_default().is_turn_open = id.is_none();
        self.book(agent, Seen { id, model, figures }, pricing, out);
    }

    fn book(&mut self, agent: &AgentId, call: Seen, pricing: Pricing, out: &mut Vec<Implied>) {
        if !self.note_id(call.id.as_deref()) {
            return self.book_more(agent, &call, pricing, out);
        }
        self.open_turn(agent, out);
        let (price, caller) =
            (pricing.price(&call.figures.call(&call.model)), self.callers.entry(agent.clone()).or_default());
        // Until now, a sub-agent's model was unknown.
        if caller.latest.is_none() && agent.is_some() && self.account.suspects.remove(&(agent.clone(), None))
        {
            self.account.suspects.insert((agent.clone(), Some(call.model.clone())));
        }
        let began = caller.waiting_since.take().unwrap_or(pricing.ts);
        out.push(Implied::Call(StoredCall {
            ts: pricing.ts,
            subagent: agent.clone(),
            model: call.model.clone(),
            compaction: false,
            tokens: call.figures.tokens(),
            duration_ms: (pricing.ts - began).max(0) as u64,
            price,
        }));
        self.account.book(agent, &call.model, call.figures, price);
        let output = call.figures.output;
        (caller.is_turn_open, caller.latest) = (false, Some((call, price)));
        if agent.is_none() {
            self.main_output += output;
            out.extend(self.context());
        }
    }

    /// In older versions a later block of an answer can have a higher count than the first.
    fn book_more(&mut self, agent: &AgentId, call: &Seen, pricing: Pricing, out: &mut Vec<Implied>) {
        let latest = self.callers.get_mut(agent).and_then(|caller| caller.latest.as_mut());
        let Some((booked, booked_price)) = latest.filter(|(booked, _)| booked.id == call.id) else { return };
        let more = call.figures.minus(booked.figures);
        if !more.has_usage() {
            return;
        }
        booked.figures = booked.figures.plus(more);
        let whole_price = pricing.price(&booked.figures.call(&booked.model));
        let paid = std::mem::replace(booked_price, whole_price).map_or(Money(0), |price| price.nano_credits);
        let price = whole_price.map(|price| Price { nano_credits: price.nano_credits.minus(paid), ..price });
        self.account.book(agent, &booked.model, more, price);
        self.main_output += if agent.is_none() { more.output } else { 0 };
        let tally = Tally { tokens: more.tokens(), money: Tally::money_of(price), ..Tally::default() };
        let charge = LateCharge { spenders: vec![agent.clone()], charge: Charge::new(&booked.model, tally) };
        out.push(Implied::Settled(Settlement { charges: vec![charge], ..Settlement::default() }));
    }

    /// How full the own agent's context is. Only the totals give the limit.
    fn context(&self) -> Option<Implied> {
        let (call, _) = self.callers.get(&None)?.latest.as_ref()?;
        Some(Implied::Context { tokens: call.figures.input(), limit: self.context_limit? })
    }

    /// Takes the totals in `message`. `at_work` are the agents that are still spending.
    pub fn settle(
        &mut self,
        message: &Message,
        at_work: &[AgentId],
        pricing: Pricing,
        out: &mut Vec<Implied>,
    ) {
        let main_model = self.callers.get(&None).and_then(|main| Some(main.latest.as_ref()?.0.model.clone()));
        let mut main_output = None;
        if message.kind == Kind::Result {
            // A result's `usage` is that of the own agent's calls for this prompt.
            let reported = message.data.object("usage").count("output_tokens").unwrap_or(0);
            let more = reported.saturating_sub(std::mem::take(&mut self.main_output));
            main_output = main_model.as_deref().map(|model| (model, more)).filter(|_| more > 0);
            self.account.suspects.retain(|(agent, model)| agent.is_some() || model.is_none() || more == 0);
            self.note_context_limit(message, main_model.as_deref(), out);
        }
        let Some(gain) = self.totals.advance(message) else {
            if message.kind == Kind::CostState {
                self.account = Account::default();
                out.push(Implied::Settled(Settlement {
                    coverage: Coverage::Lacking,
                    ..Settlement::default()
                }));
            }
            return;
        };
        let mut settlement = Settlement {
            charges: self.account.charge_rest(&gain, main_output, pricing),
            spans_prompts: std::mem::take(&mut self.prompts) > 1 && message.kind == Kind::CostState,
            ..Settlement::default()
        };
        // A poll can be older than the latest calls, and a result without totals says nothing of any call.
        let may_be_behind =
            message.kind == Kind::Poll || (message.kind == Kind::Result && gain.figures.is_empty());
        let is_behind = may_be_behind && self.account.has_unconfirmed();
        if at_work.is_empty() && !is_behind {
            self.account.close(&mut settlement);
        }
        // Totals that are behind clear nobody. Otherwise only a sub-agent at work may still owe something. Where there
        // are polls, each of its calls is seen, so then only a side call can be outstanding.
        if !is_behind {
            self.account.suspects.retain(|(agent, model)| {
                agent.is_some() && at_work.contains(agent) && (message.kind != Kind::Poll || model.is_none())
            });
        }
        self.callers.retain(|agent, _| agent.is_none() || at_work.contains(agent));
        out.push(Implied::Settled(settlement));
    }

    fn note_context_limit(&mut self, result: &Message, model: Option<&str>, out: &mut Vec<Implied>) {
        let entries = result.data.object("modelUsage");
        let of_model = entries.objects().find(|(name, _)| model.is_some_and(|model| name.starts_with(model)));
        let limit = of_model.and_then(|(_, entry)| entry.count("contextWindow")).filter(|&limit| limit > 0);
        if limit.is_some() && std::mem::replace(&mut self.context_limit, limit) != limit {
            out.extend(self.context());
        }
    }
}

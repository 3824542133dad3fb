//! Follows what one agent's input is made of, and claims the parts of each call's cost that may be waste.
//!
//! A call's input is its previous input, that call's answer, and what has been added since. So the growth of the input
//! is what the new results were billed as. The start of the input is read from the cache, and the rest is fresh.

use observe_model::output::{CallContent, Content, Ending, Span};
use observe_model::record::{ToolClass, Workspace};
use observe_model::report::InputSplit;
use observe_model::usage::{Money, TokenRates, Tokens};
use xxhash_rust::xxh3::xxh3_64;

use super::paths::{printed_file, within_repository};
use super::{Books, Claim, Entry, EntryKind, Label, Suspect};
use crate::bounded::push_bounded;

/// A provider keeps its cache at least this long.
const CACHE_LIFE_MS: i64 = 5 * 60_000;
/// Providers cache in blocks and not below this size, so a smaller shortfall is no miss.
const LEAST_MISS: u64 = 1024;
/// A smaller result is neither a large one nor a shared file that matters.
const LEAST_RESULT: u64 = 1500;
/// An input may shrink by this part without being cut, as when the model's earlier reasoning is dropped.
const SLIGHT_SHRINK: u64 = 10;
const BYTES_PER_TOKEN: u64 = 4;
/// Text has at least this many bytes a token. More growth than that is something else, such as a picture.
const LEAST_BYTES_PER_TOKEN: u64 = 2;
/// How many steps are remembered, and so the longest cycle that is noticed.
const STEPS_REMEMBERED: usize = 24;
/// Used where a model's rates are unknown. Only their proportions matter.
const TYPICAL_RATES: TokenRates = TokenRates { input: 1.0, cache_read: 0.1, cache_write: 1.25, output: 5.0 };

#[derive(Default)]
pub struct Conversation {
    latest: Option<LatestCall>,
    /// The results that the next call will be the first to carry.
    fresh: Vec<FreshResult>,
    carried: Vec<Carried>,
    /// The tokens of the system prompt, with those of the tools' definitions where those are not counted.
    base: Option<u64>,
    /// The tokens of all results in the input.
    results: u64,
    steps: std::collections::VecDeque<Step>,
    /// The failing step that the agent has come back to, with nothing new tried since.
    stuck_on: Option<u64>,
}

struct LatestCall {
    /// Its index among the entries.
    entry: usize,
    tokens: Tokens,
    end: i64,
}

struct FreshResult {
    bytes: Option<u64>,
    label: Option<Label>,
    file: Option<u64>,
    /// `None` for a step that can't be compared, or that only waits.
    step: Option<u64>,
    has_failed: bool,
    /// The loop that it is a repeat of.
    repeats: Option<usize>,
}

/// A result within the input.
struct Carried {
    suspect: usize,
    start: u64,
    tokens: u64,
}

struct Step {
    /// Of its call and its outcome.
    print: u64,
    /// Whether nothing new has been tried since it last ran.
    is_current: bool,
    runs: u64,
    /// Its loop, once it has failed again.
    suspect: Option<usize>,
}

impl Conversation {
    pub fn result(&mut self, span: &Span, workspace: Option<&Workspace>) {
        let Content::Result { bytes, call, outcome, class } = span.content else { return };
        let path = match class {
            ToolClass::File => span.detail.clone(),
            ToolClass::Shell => span.detail.as_deref().and_then(printed_file),
            _ => None,
        };
        let path = path.map(|path| within_repository(&path, workspace));
        let project = workspace.and_then(Workspace::project).unwrap_or_default();
        // The fingerprint of the call stands in for the path in a log that keeps none.
        let by_call = || call.filter(|_| class == ToolClass::File);
        let is_waiting = matches!(class, ToolClass::ShellPoll | ToolClass::AgentPoll | ToolClass::Intent);
        let labelled = || Some(format!("{}: {}", span.name, span.detail.as_ref()?));
        let has_failed = matches!(span.ending, Ending::Failed { .. });
        // A step that has failed has read no file, and is named by what it ran.
        let path = path.filter(|_| !has_failed);
        self.fresh.push(FreshResult {
            bytes,
            file: path.as_ref().map(|path| xxh3_64(format!("{project}\n{path}").as_bytes())).or_else(by_call),
            label: path.or_else(labelled).map(Label::from),
            step: call.zip(outcome).filter(|_| !is_waiting).map(|(call, outcome)| call ^ outcome << 12),
            has_failed,
            repeats: None,
        });
    }

    /// The agent's work has ended for now, or a compaction has replaced its input.
    pub fn pause(&mut self, is_compacted: bool, books: &mut Books) {
        self.find_repeats(books);
        if is_compacted {
            (self.latest, self.fresh, self.carried, self.results) = Default::default();
        }
    }

    /// The call's entry is the last of `books`.
    pub fn call(&mut self, span: &Span, content: &CallContent, rates: Option<TokenRates>, books: &mut Books) {
        self.find_repeats(books);
        let index = books.entries.len() - 1;
        let tokens = books.entries[index].tally.tokens;
        let lead = content.lead;
        let prompt_tokens = lead.prompt_bytes.unwrap_or(0) / BYTES_PER_TOKEN;
        if lead.prompt_bytes.is_some() {
            (self.steps, self.stuck_on) = Default::default();
        }
        // After a cut, as by a rewind, what the input holds is no longer known.
        let is_cut = |before: u64| tokens.input < before - before / SLIGHT_SHRINK;
        let previous = self.latest.take().filter(|latest| !is_cut(latest.tokens.input) && !lead.is_opening);
        let fresh = std::mem::take(&mut self.fresh);
        if let Some(previous) = &previous {
            self.carried.retain(|result| result.start + result.tokens / 2 < tokens.input);
            self.add_results(fresh, previous.tokens, tokens.input.saturating_sub(prompt_tokens), books);
        } else {
            (self.carried, self.results) = Default::default();
        }
        if lead.is_opening {
            self.base = Some(tokens.input.saturating_sub(prompt_tokens + content.tool_tokens.unwrap_or(0)));
        }

        let could_be_cached = previous.filter(|previous| {
            span.start - previous.end < CACHE_LIFE_MS && books.entries[previous.entry].model == span.name
        });
        let sent_before = could_be_cached
            .map_or(0, |previous| previous.tokens.input.min(tokens.input.saturating_sub(prompt_tokens)));
        let missed =
            Some(sent_before.saturating_sub(tokens.cache_read)).filter(|&missed| missed >= LEAST_MISS);
        let miss = missed.map(|missed| (books.suspect(Suspect::CacheMiss), missed));

        let entry = &mut books.entries[index];
        if lead.is_opening || lead.prompt_bytes.is_some() {
            entry.kind = EntryKind::TaskStart;
        }
        entry.input = self.split(tokens.input, content.tool_tokens);
        entry.has_billed_rates = content.rates.is_some() && entry.tally.billed().is_some();
        entry.provider = content.provider;
        entry.shows_cache |=
            content.reports_cache && content.rates.is_some_and(|rates| rates.cache_read < rates.input);
        entry.claims = self.claims(entry, rates, miss);
        self.latest = Some(LatestCall { entry: index, tokens, end: span.end });
    }

    /// Notes whether all that the latest call asked for were repeats within a loop.
    fn find_repeats(&mut self, books: &mut Books) {
        let mut fresh = std::mem::take(&mut self.fresh);
        let mut loops = Vec::new();
        for result in &mut fresh {
            if let Some(print) = result.step.take() {
                result.repeats = self.repeat(print, result, books);
                loops.push(result.repeats);
            }
        }
        self.fresh = fresh;
        if let (Some(latest), Some(&first)) = (&self.latest, loops.first())
            && loops.iter().all(Option::is_some)
        {
            books.entries[latest.entry].repeats = first;
        }
    }

    /// The loop that a step is a repeat within, if any. A loop may have steps that succeed, such as reading a log.
    fn repeat(&mut self, print: u64, result: &FreshResult, books: &mut Books) -> Option<usize> {
        let Some(step) = self.steps.iter_mut().find(|step| step.print == print) else {
            self.steps.iter_mut().for_each(|step| (step.is_current, step.suspect) = (false, None));
            self.stuck_on = None;
            let step = Step { print, is_current: true, runs: 1, suspect: None };
            push_bounded(&mut self.steps, STEPS_REMEMBERED, step);
            return None;
        };
        step.runs += 1;
        if result.has_failed {
            self.stuck_on = Some(print);
            let new = || books.suspect(Suspect::Loop { label: result.label.clone(), runs: 0, repeats: 0 });
            step.suspect.get_or_insert_with(new);
        }
        // The first run after something new is a check.
        if !std::mem::replace(&mut step.is_current, true) {
            return None;
        }
        let failing = self.steps.iter().find(|step| Some(step.print) == self.stuck_on)?;
        if let Suspect::Loop { runs, repeats, .. } = &mut books.suspects[failing.suspect?] {
            (*runs, *repeats) = (failing.runs, *repeats + 1);
        }
        failing.suspect
    }

    /// Shares the growth of the input out among the new results, by their sizes.
    fn add_results(&mut self, fresh: Vec<FreshResult>, previous: Tokens, input: u64, books: &mut Books) {
        let mut start = previous.input + previous.output.saturating_sub(previous.reasoning);
        let growth = u128::from(input.saturating_sub(start));
        let weight = |result: &FreshResult| u128::from(result.bytes.unwrap_or(0)) + 1;
        let all: u128 = fresh.iter().map(weight).sum();
        for result in fresh {
            let share = (growth * weight(&result) / all) as u64;
            let tokens = result.bytes.map_or(share, |bytes| share.min(bytes.div_ceil(LEAST_BYTES_PER_TOKEN)));
            let FreshResult { label, file, repeats, .. } = result;
            let suspect = match repeats {
                Some(suspect) if books.suspects[suspect].is_loop() => Some(suspect),
                None if tokens < LEAST_RESULT => None,
                _ => Some(books.suspect(Suspect::Result { label, file, repeats })),
            };
            match (suspect, self.carried.last_mut()) {
                // A loop's results lie close together, and as one they keep the list short.
                (Some(suspect), Some(last)) if last.suspect == suspect => last.tokens += tokens,
                (Some(suspect), _) => self.carried.push(Carried { suspect, start, tokens }),
                (None, _) => {}
            }
            (start, self.results) = (start + tokens, self.results + tokens);
        }
    }

    fn split(&self, input: u64, tool_tokens: Option<u64>) -> InputSplit {
        let mut left = input;
        let mut take = |tokens: u64| {
            let taken = tokens.min(left);
            left -= taken;
            taken
        };
        let (tool_definitions, base) = (take(tool_tokens.unwrap_or(0)), take(self.base.unwrap_or(0)));
        let known =
            InputSplit { tool_definitions, tool_results: take(self.results), ..InputSplit::default() };
        match (self.base, tool_tokens) {
            (None, _) => InputSplit { unknown: left, ..known },
            (Some(_), Some(_)) => InputSplit { system_prompt: base, conversation: left, ..known },
            (Some(_), None) => InputSplit { system_and_tools: base, conversation: left, ..known },
        }
    }

    /// `miss` is a suspect, and how many tokens missed the cache.
    fn claims(&self, entry: &Entry, rates: Option<TokenRates>, miss: Option<(usize, u64)>) -> Vec<Claim> {
        let (Some(cost), tokens) = (entry.tally.cost(), entry.tally.tokens) else { return Vec::new() };
        let rates = rates.filter(|rates| rates.cost_of(tokens) > 0.0).unwrap_or(TYPICAL_RATES);
        // The rates give the proportions, and the call's real cost gives the level.
        let scale = cost.0 as f64 / rates.cost_of(tokens);
        let fresh_tokens = tokens.input.saturating_sub(tokens.cache_read);
        let fresh_cost = rates.cost_of(Tokens {
            input: fresh_tokens,
            cache_write: tokens.cache_write,
            ..Tokens::default()
        });
        let (fresh_rate, cached_rate) =
            (scale * fresh_cost / fresh_tokens.max(1) as f64, scale * rates.cache_read);

        // What a miss cost beyond the cached rate is the miss's, so a result within it counts as cached.
        let cached_end = tokens.cache_read + miss.map_or(0, |(_, missed)| missed);
        let of_result = |&Carried { suspect, start, tokens }: &Carried| {
            let cached = cached_end.saturating_sub(start).min(tokens);
            (suspect, tokens, cached as f64 * cached_rate + (tokens - cached) as f64 * fresh_rate)
        };
        let of_miss =
            miss.map(|(suspect, missed)| (suspect, missed, missed as f64 * (fresh_rate - cached_rate)));
        let claims = of_miss.into_iter().chain(self.carried.iter().map(of_result));
        claims
            .map(|(suspect, tokens, amount)| Claim { suspect, tokens, money: Money(amount.round() as u64) })
            .collect()
    }
}

impl Books {
    fn suspect(&mut self, suspect: Suspect) -> usize {
        self.suspects.push(suspect);
        self.suspects.len() - 1
    }

    /// Whether repeats are a loop shows only later. Those that are give it their whole cost, and their results'.
    pub(super) fn settle_loops(&mut self) {
        let confirmed = |repeats: Option<usize>| repeats.filter(|&suspect| self.suspects[suspect].is_loop());
        for entry in &mut self.entries {
            if let Some(suspect) = confirmed(entry.repeats) {
                entry.claims =
                    Vec::from_iter(entry.tally.cost().map(|money| Claim { suspect, money, tokens: 0 }));
            }
            for claim in &mut entry.claims {
                if let Suspect::Result { repeats, .. } = self.suspects[claim.suspect] {
                    claim.suspect = confirmed(repeats).unwrap_or(claim.suspect);
                }
            }
        }
    }
}

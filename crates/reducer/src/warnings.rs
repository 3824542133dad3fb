//! The warnings that follow from the events themselves. Each is given once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use observe_model::extension::McpStatus;
use observe_model::output::{Output, Who};
use observe_model::own::{RECORD_UNREADABLE, Warning};
use observe_model::record::Quota;
use observe_model::snapshot::ContextUse;
use observe_model::text::{count, plain};
use observe_model::usage::Charge;

use crate::bounded::push_bounded;

const MAX_KEPT: usize = 50;
/// Bounds the memory of what has been said under each code, against a run of ever new model names.
const MAX_SUBJECTS: usize = 256;

#[derive(Default)]
pub struct Warnings {
    pub kept: VecDeque<Warning>,
    pub unreadable_records: u64,
    said: BTreeMap<&'static str, BTreeSet<String>>,
}

impl Warnings {
    pub fn keep(&mut self, warning: Warning) {
        self.unreadable_records += u64::from(warning.code == RECORD_UNREADABLE);
        push_bounded(&mut self.kept, MAX_KEPT, warning);
    }

    fn once(
        &mut self,
        code: &'static str,
        subject: &str,
        message: impl FnOnce() -> String,
    ) -> Option<Output> {
        let said = self.said.entry(code).or_default();
        if said.len() >= MAX_SUBJECTS || said.contains(subject) {
            return None;
        }
        said.insert(subject.into());
        let warning = Warning::new(code, plain(&message(), 600));
        self.keep(warning.clone());
        Some(Output::Warning(warning))
    }

    pub fn about_charge(&mut self, Charge { model, tally, .. }: &Charge) -> Option<Output> {
        if tally.calls_without_usage > 0 {
            self.once("usage_missing", model, || {
                let what = if tally.calls_without_price > 0 { "tokens and cost" } else { "tokens" };
                format!("{model} reported no usage for a call, so {what} are understated.")
            })
        } else if tally.calls_without_price > 0 {
            self.once("cost_unavailable", model, || {
                format!("Cost tracking unavailable for {model}: it is not billed or listed. Give its prices in `rates`.")
            })
        } else {
            None
        }
    }

    pub fn about_credits(&mut self, type_name: &str) -> Option<Output> {
        self.once("usage_not_understood", "", || {
            format!("A `{type_name}` event tells of credits that no known call accounts for, so the cost is a lower bound.")
        })
    }

    pub fn about_opaque(&mut self, who: &Who, type_name: &str) -> Option<Output> {
        self.once("session_not_understood", &who.agent, || {
            let Who { agent, session, .. } = who;
            format!("No event of {agent}'s session {session} is of a known type (the last was `{type_name}`), so its cost is unknown.")
        })
    }

    pub fn about_error(&mut self, who: &Who, message: &str) -> Option<Output> {
        self.once("runtime_error", message, || {
            format!("{} had an error beside its work: {message}", who.name())
        })
    }

    pub fn about_context(&mut self, who: &Who, context: ContextUse) -> Option<Output> {
        if !context.is_nearly_full() {
            return None;
        }
        self.once("context_nearly_full", who.name(), || {
            let (tokens, limit) = (count(context.tokens), count(context.limit));
            format!("{} is at {:.0}% context ({tokens} / {limit}).", who.name(), context.utilization * 100.0)
        })
    }

    pub fn about_server(&mut self, McpStatus { name, status, is_down, error }: &McpStatus) -> Option<Output> {
        if !is_down {
            return None;
        }
        self.once("mcp_server_down", name, || {
            format!(
                "The MCP server {name} can't be used: {}.",
                error.as_ref().unwrap_or(status).trim_end_matches('.')
            )
        })
    }

    pub fn about_quota(&mut self, quota: &Quota) -> Option<Output> {
        if !quota.low {
            return None;
        }
        self.once("quota_low", &quota.name, || {
            let day = quota.reset_date.as_ref().and_then(|date| date.get(..10));
            let reset = day.map(|day| format!("; it resets on {day}")).unwrap_or_default();
            format!("{}% of the {} quota is left{reset}.", quota.remaining_percentage, quota.name)
        })
    }
}

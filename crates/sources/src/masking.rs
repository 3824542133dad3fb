//! Masks the text in what the observer itself has worked out, and leaves its keys, words and figures alone.
//!
//! A user's pattern may match anything, `usd` and `priceList` too. So these are masked field by field.

use observe_model::own::{Baseline, Own};
use observe_model::record::Workspace;
use observe_redact::Redactor;

use crate::facts::{Facts, Implied};

pub fn facts(mut facts: Facts, redactor: &Redactor) -> Facts {
    let mask = |name: &mut String| *name = redactor.inner_name(name).into_owned();
    [&mut facts.subagent_name, &mut facts.shell].into_iter().flatten().for_each(mask);
    facts.blocks = facts.blocks.into_iter().map(|block| self::facts(block, redactor)).collect();
    for implied in &mut facts.implied {
        match implied {
            Implied::Call(call) => call.subagent.iter_mut().chain([&mut call.model]).for_each(mask),
            Implied::SubagentEnd { id, .. } => mask(id),
            Implied::Settled(settlement) => {
                for late in &mut settlement.charges {
                    late.spenders.iter_mut().flatten().chain([&mut late.charge.model]).for_each(mask);
                }
                settlement.priced_models.iter_mut().for_each(mask);
                settlement.differences.iter_mut().map(|found| &mut found.model).for_each(mask);
            }
            _ => {}
        }
    }
    facts
}

/// A masked copy of a record that cost or budgets rest on. `None` for any other kind of record.
pub fn figures(own: &Own, redactor: &Redactor) -> Option<Own> {
    let mask = |name: &mut String| *name = redactor.name(name).into_owned();
    let mut own = own.clone();
    match &mut own {
        Own::Start(header) => {
            header.batch_id = redactor.redact(&header.batch_id).into_owned();
            header.budget =
                header.budget.as_ref().map(|budget| budget.renamed(|name| redactor.name(name).into()));
        }
        Own::Budget { budget: Some(budget) } => *budget = budget.renamed(|name| redactor.name(name).into()),
        Own::Gap(gap) => {
            for usage in &mut gap.usage {
                let subagent = usage.subagent.iter_mut().flat_map(|known| [&mut known.id, &mut known.name]);
                let names = [&mut usage.agent, &mut usage.session, &mut usage.charge.model];
                names.into_iter().chain(subagent).for_each(mask);
            }
        }
        Own::Renamed { former } => mask(former),
        Own::Baseline(baseline) => self::baseline(baseline, redactor),
        Own::StoredCalls { calls } => {
            let names = calls.iter_mut().flat_map(|call| call.subagent.iter_mut().chain([&mut call.model]));
            names.for_each(mask);
        }
        Own::Fork { last_copied } => mask(last_copied),
        Own::End { .. } => {}
        _ => return None,
    }
    Some(own)
}

pub fn baseline(baseline: &mut Baseline, redactor: &Redactor) {
    let mask = |name: &mut String| *name = redactor.inner_name(name).into_owned();
    if let Some(totals) = &mut baseline.totals {
        let models = std::mem::take(totals).into_iter();
        *totals =
            models.map(|(model, counted)| (redactor.inner_name(&model).into_owned(), counted)).collect();
    }
    baseline.subagents.iter_mut().flat_map(|known| [&mut known.id, &mut known.name]).for_each(mask);
    let calls = baseline.last_calls.iter_mut().flat_map(|call| [&mut call.subagent, &mut call.call_id]);
    calls.chain([&mut baseline.custom_agent]).flatten().for_each(mask);
    baseline.workspace.iter_mut().for_each(|at| workspace(at, redactor));
}

pub fn workspace(at: &mut Workspace, redactor: &Redactor) {
    let places = [&mut at.cwd, &mut at.repository, &mut at.branch].into_iter().flatten();
    places.for_each(|text| *text = redactor.redact(text).into_owned());
}

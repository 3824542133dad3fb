//! The compactions of an agent's context, which are model calls too.

use observe_model::output::{Ending, Span, SpanKind};
use observe_model::record::CompactionEnd;
use observe_model::snapshot::CompactionRow;
use observe_model::usage::Money;

use super::calls::Calls;
use super::spans::{Spans, emit};
use crate::bounded::push_bounded;
use crate::clock::Moment;

const MAX_COMPACTIONS: usize = 10;

impl Calls {
    pub fn compaction_end(&mut self, end: &CompactionEnd, spans: &mut Spans, at: &mut Moment) {
        let start = self.compacting_since.take();
        let mut span = match &end.call {
            Some(call) => self.charged(SpanKind::Compaction, call, start, spans, at),
            None => spans.step(SpanKind::Compaction, self.model_name(), start.unwrap_or(at.now), at),
        };
        if !end.success {
            span.ending = Ending::Failed { code: "compaction".into(), message: None };
        }
        push_bounded(
            &mut self.compactions,
            MAX_COMPACTIONS,
            CompactionRow {
                ts: at.ts(),
                success: end.success,
                automatic: end.automatic,
                duration_ms: (span.end - span.start) as u64,
                tokens_removed: end.tokens_removed,
                messages_removed: end.messages_removed,
                cost: span.charge.as_ref().and_then(|charge| charge.tally.cost()).map(Money::usd),
            },
        );
        emit(span, at);
    }

    pub fn abandon_compaction(&mut self, spans: &mut Spans, at: &mut Moment) {
        if let Some(start) = self.compacting_since.take() {
            let span = spans.step(SpanKind::Compaction, self.model_name(), start, at);
            emit(Span { ending: Ending::Unfinished, ..span }, at);
        }
    }
}

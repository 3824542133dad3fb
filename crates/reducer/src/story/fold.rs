//! Folds the repeats in a story into one entry each, with a count.

use observe_model::story::{Entry, EntryKind};

/// The most steps that a repeated cycle may have.
const LONGEST_CYCLE: usize = 4;

/// An entry, with what tells it from others that read the same.
pub struct Step {
    pub entry: Entry,
    pub call_id: Option<String>,
    /// The shell in which its command went on in the background.
    pub shell: Option<String>,
    /// Of a tool's call, and of its outcome if it failed.
    pub fingerprints: [Option<u64>; 2],
}

impl From<Entry> for Step {
    fn from(entry: Entry) -> Self {
        Self { entry, call_id: None, shell: None, fingerprints: [None; 2] }
    }
}

impl Step {
    fn is_repeated_by(&self, other: &Self) -> bool {
        let (a, b) = (&self.entry, &other.entry);
        matches!(a.kind, EntryKind::Tool | EntryKind::Wait | EntryKind::Retry)
            && self.fingerprints == other.fingerprints
            && (a.kind, &a.name, &a.text, a.outcome, &a.error)
                == (b.kind, &b.name, &b.text, b.outcome, &b.error)
    }
}

/// What the agent says between repeats is left out, since it words each try anew.
pub fn fold(steps: &[&Step]) -> Vec<Entry> {
    let actions: Vec<_> =
        (0..steps.len()).filter(|&index| steps[index].entry.kind != EntryKind::Said).collect();
    let (mut entries, mut rest, mut told) = (Vec::new(), &actions[..], 0);
    let said = |from: usize, to: usize| steps[from..to].iter().map(|step| step.entry.clone());
    while !rest.is_empty() {
        let rounds = |length: usize| {
            let repeats =
                |round: &&[usize]| rest.iter().zip(*round).all(|(&a, &b)| steps[a].is_repeated_by(steps[b]));
            1 + rest.chunks_exact(length).skip(1).take_while(repeats).count()
        };
        let cycle =
            (1..=LONGEST_CYCLE).map(|length| (length, rounds(length))).find(|&(_, rounds)| rounds > 1);
        let (length, rounds) = cycle.unwrap_or((1, 1));
        let (folded, later) = rest.split_at(length * rounds);
        for (offset, &first) in folded[..length].iter().enumerate() {
            entries.extend(said(told, first));
            let times = folded[offset..].iter().step_by(length).map(|&index| steps[index].entry.clone());
            entries.extend(times.reduce(|earlier, later| merge(&earlier, later)));
            told = first + 1;
        }
        (told, rest) = (folded[folded.len() - 1] + 1, later);
    }
    entries.extend(said(told, steps.len()));
    entries
}

/// It has the time of the first, and the output and running cost of the last.
fn merge(earlier: &Entry, later: Entry) -> Entry {
    let duration_ms = earlier.duration_ms.into_iter().chain(later.duration_ms).reduce(u64::saturating_add);
    Entry { ts: earlier.ts, count: earlier.count + later.count, duration_ms, ..later }
}

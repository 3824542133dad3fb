//! The feature checklist, by category.

use crate::event::emission::{FeatureCategory, OMITTED};
use crate::order::Order;
use crate::render::{Line, Tone};
use crate::state::build::snapshot::{BuildSnapshot, FeatureRow, FeatureStatus};

/// At most `rows` lines, or else one for each category.
pub fn lines(build: &BuildSnapshot, width: usize, rows: usize) -> Vec<Line> {
    let categories = [(FeatureCategory::Functional, "Functional"), (FeatureCategory::Style, "Style")];
    let [first, second] = categories.map(|(category, name)| {
        (name, build.features.iter().filter(|row| row.category == category).collect::<Vec<_>>())
    });
    let needs = |features: &[&FeatureRow]| features.len() + usize::from(!features.is_empty());
    // Each has half, and whatever the other leaves.
    let first_rows = rows.saturating_sub(needs(&second.1).min(rows / 2));
    let mut lines = section(first.0, &first.1, width, first_rows);
    lines.extend(section(second.0, &second.1, width, rows.saturating_sub(lines.len())));
    lines
}

fn section(name: &str, features: &[&FeatureRow], width: usize, rows: usize) -> Vec<Line> {
    if features.is_empty() {
        return Vec::new();
    }
    let passed = features.iter().filter(|row| row.status == FeatureStatus::Passed).count();
    let title = Line::new(Tone::Bold, format!("{name} features"))
        .with(Tone::Normal, format!(" ({passed}/{})", features.len()));
    let tells_of_more = features.len() >= rows && rows >= 5;
    let shown = telling(features, rows.saturating_sub(1 + usize::from(tells_of_more)));
    let hidden = features.len() - shown.len();
    let more = tells_of_more.then(|| Line::dim(format!("  … and {hidden} more")));
    [title].into_iter().chain(shown.into_iter().map(|at| row(features[at], width))).chain(more).collect()
}

/// The places of the `count` features that tell most: those in hand or failing, then those nearest to where the
/// work has got to.
fn telling(features: &[&FeatureRow], count: usize) -> Vec<usize> {
    let front =
        features.iter().position(|row| row.status == FeatureStatus::Pending).unwrap_or(features.len());
    let mut places: Vec<_> = (0..features.len()).collect();
    places.order_by_key(|&at| match features[at].status {
        FeatureStatus::InProgress => 0,
        FeatureStatus::Failed => 1,
        _ => 2 + at.abs_diff(front),
    });
    places.truncate(count);
    places.sort_unstable();
    places
}

fn row(feature: &FeatureRow, width: usize) -> Line {
    let (tone, mark, note) = match feature.status {
        FeatureStatus::Passed => (Tone::Good, "✓", ""),
        FeatureStatus::InProgress => (Tone::Accent, "●", " (in progress)"),
        FeatureStatus::Failed => (Tone::Bad, "✗", " (failing)"),
        FeatureStatus::Skipped => (Tone::Warn, "–", " (skipped)"),
        FeatureStatus::Pending => (Tone::Dim, "○", ""),
    };
    let text = match feature.description.as_str() {
        OMITTED => format!("Feature {}", feature.feature_index),
        description => description.into(),
    };
    Line::new(tone, format!("  {mark} "))
        .with(Tone::Normal, text)
        .fit(width.saturating_sub(note.len()))
        .with(tone, note)
}

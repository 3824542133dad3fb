//! The feature checklist, by category.

use observe_model::build::{BuildSnapshot, FeatureRow, FeatureStatus};
use observe_model::emission::{FeatureCategory, OMITTED};

use crate::{Line, Tone};

/// At most `rows` lines, except that each category that has features always gets its title.
pub fn lines(build: &BuildSnapshot, width: usize, rows: usize) -> Vec<Line> {
    let categories = [(FeatureCategory::Functional, "Functional"), (FeatureCategory::Style, "Style")];
    let [(first_name, first), (second_name, second)] = categories.map(|(category, name)| {
        (name, build.features.iter().filter(|row| row.category == category).collect::<Vec<_>>())
    });
    let needs = |features: &[&FeatureRow]| features.len() + usize::from(!features.is_empty());
    // Each category gets half of the rows, plus any that the other doesn't need.
    let first_rows = rows.saturating_sub(needs(&second).min(rows / 2));
    let mut lines = section(first_name, &first, width, first_rows);
    lines.extend(section(second_name, &second, width, rows.saturating_sub(lines.len())));
    lines
}

fn section(name: &str, features: &[&FeatureRow], width: usize, rows: usize) -> Vec<Line> {
    if features.is_empty() {
        return Vec::new();
    }
    let passed = features.iter().filter(|row| row.status == FeatureStatus::Passed).count();
    let title = Line::new(Tone::Bold, format!("{name} features"))
        .with(Tone::Normal, format!(" ({passed}/{})", features.len()));
    let has_more_line = features.len() >= rows && rows >= 5;
    let shown = most_relevant(features, rows.saturating_sub(1 + usize::from(has_more_line)));
    let hidden = features.len() - shown.len();
    let more = has_more_line.then(|| Line::dim(format!("  … and {hidden} more")));
    [title].into_iter().chain(shown.into_iter().map(|at| row(features[at], width))).chain(more).collect()
}

/// The indexes of the `count` features to show: those in progress, then those that fail, then those nearest to the
/// first pending one.
fn most_relevant(features: &[&FeatureRow], count: usize) -> Vec<usize> {
    let front =
        features.iter().position(|row| row.status == FeatureStatus::Pending).unwrap_or(features.len());
    let mut places: Vec<_> = (0..features.len()).collect();
    places.sort_by_key(|&at| match features[at].status {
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

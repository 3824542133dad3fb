//! A build's features: those of the feature list, and those known only from the harness's emissions.

use foldhash::{HashMap, HashSet};
use observe_model::build::{FeatureRow, FeatureStatus};
use observe_model::emission::feature_list::{Entry, ListChange, Listed, MAX_DESCRIPTION, MAX_FEATURES};
use observe_model::emission::{FeatureDetails, FeatureFields, FeatureStep, Identifier, OMITTED, Strip};
use observe_model::text::plain;

#[derive(Clone)]
pub struct Feature {
    pub id: Identifier,
    pub index: u32,
    pub details: FeatureDetails,
    pub status: FeatureStatus,
    /// `None` for a feature that is not in the feature list.
    pub in_list: Option<ListState>,
}

#[derive(Clone, Copy)]
pub struct ListState {
    pub number: u32,
    /// What the file last said, which the harness may since have overruled.
    pub passes: bool,
}

/// The descriptions that `metadata` capture keeps out of the log, by feature number. They stay in memory, since
/// even a hash in the log could confirm a guess at one.
pub type Omitted = HashMap<u32, String>;

#[derive(Clone, Default)]
pub struct Features {
    pub all: Vec<Feature>,
    /// The feature being worked on, and the work time at which it was started.
    pub current: Option<(Identifier, i64)>,
    /// The `totalFeatures` that the harness last published.
    published_total: u32,
    last_number: u32,
}

impl Features {
    pub fn passed(&self) -> u32 {
        self.all.iter().filter(|feature| feature.status == FeatureStatus::Passed).count() as u32
    }

    pub fn total(&self) -> u32 {
        self.published_total.max(self.all.len() as u32)
    }

    pub fn current(&self) -> Option<&Feature> {
        let (id, _) = self.current.as_ref()?;
        self.all.iter().find(|feature| feature.id == *id)
    }

    /// Compares the file's `entries` with the known features. Returns the record to log, or `None` if nothing changed.
    pub fn change(
        &self,
        entries: Vec<Entry>,
        omitted: &mut Option<Omitted>,
        baseline: bool,
    ) -> Option<ListChange> {
        let listed: Vec<_> =
            self.all.iter().filter_map(|feature| Some((feature.in_list?, &feature.details))).collect();
        let before = omitted.as_mut().map(std::mem::take).unwrap_or_default();
        // Reversed, so that features with one description are matched in their order.
        let mut unmatched: HashMap<&str, Vec<u32>> = HashMap::default();
        for (old, details) in listed.iter().rev() {
            let description = before.get(&old.number).unwrap_or(&details.description);
            unmatched.entry(description).or_default().push(old.number);
        }
        let matched: Vec<_> =
            entries.iter().map(|entry| unmatched.get_mut(&*entry.feature.description)?.pop()).collect();
        let gone: HashSet<_> = unmatched.into_values().flatten().collect();

        let (mut list, mut passing, mut last_number) = (Vec::new(), Vec::new(), self.last_number);
        for (index, (Entry { mut feature, passes }, number)) in entries.into_iter().zip(matched).enumerate() {
            // A new description in the place of one that has gone is the same feature, reworded.
            let reworded = || Some(listed.get(index)?.0.number).filter(|number| gone.contains(number));
            let number = number.or_else(reworded).unwrap_or_else(|| {
                last_number = last_number.saturating_add(1);
                last_number
            });
            passing.extend(passes.then_some(number));
            if let Some(omitted) = omitted {
                omitted.insert(number, std::mem::take(&mut feature.description));
                feature.strip();
            }
            list.push(Listed { number, feature });
        }
        let is_same = |(new, (old, details)): (&Listed, &(ListState, &FeatureDetails))| {
            (new.number, &new.feature) == (old.number, details)
        };
        let is_same_list = list.len() == listed.len() && list.iter().zip(&listed).all(is_same);
        let passed_before = listed.iter().filter(|(old, _)| old.passes).map(|(old, _)| &old.number);
        let has_changed = !is_same_list || !passed_before.eq(&passing);
        has_changed.then(|| ListChange { list: (!is_same_list).then_some(list), passing, baseline })
    }

    pub fn apply_change(&mut self, change: &ListChange) {
        if let Some(list) = &change.list {
            let mut old: HashMap<_, _> =
                self.all.drain(..).filter_map(|old| Some((old.in_list?.number, old))).collect();
            for (Listed { number, feature }, index) in list.iter().take(MAX_FEATURES).zip(1..) {
                let old = old.remove(number);
                let passes =
                    old.as_ref().is_some_and(|old| old.in_list.is_some_and(|in_list| in_list.passes));
                self.last_number = self.last_number.max(*number);
                self.all.push(Feature {
                    id: format!("feature-{number}").as_str().into(),
                    index,
                    details: feature.clone(),
                    status: old.map_or(FeatureStatus::Pending, |old| old.status),
                    in_list: Some(ListState { number: *number, passes }),
                });
            }
            self.published_total = 0;
        }
        let passing: HashSet<_> = change.passing.iter().collect();
        for feature in &mut self.all {
            if let Some(in_list) = &mut feature.in_list
                && in_list.passes != passing.contains(&in_list.number)
            {
                in_list.passes = !in_list.passes;
                feature.status = if in_list.passes { FeatureStatus::Passed } else { FeatureStatus::Failed };
            }
        }
        if self.current().is_none_or(|current| current.status == FeatureStatus::Passed) {
            self.current = None;
        }
    }

    pub fn apply(&mut self, fields: &FeatureFields, published: bool, worked: i64) {
        if published {
            self.published_total = fields.total_features;
        }
        let Some(feature) = self.find_or_add(fields) else { return };
        let (status, is_current) = match fields.event {
            FeatureStep::FeaturePassed => (FeatureStatus::Passed, false),
            FeatureStep::FeatureFailed => (FeatureStatus::Failed, false),
            FeatureStep::FeatureSkipped => (FeatureStatus::Skipped, false),
            // A derived start is only a guess, so it keeps the status. Nor does retesting undo a pass.
            _ if feature.status == FeatureStatus::Passed || !published => (feature.status, true),
            _ => (FeatureStatus::InProgress, true),
        };
        feature.status = status;
        let id = feature.id.clone();
        let was_current = self.current.as_ref().is_some_and(|(current, _)| *current == id);
        if is_current != was_current {
            self.current = is_current.then_some((id, worked));
        }
    }

    /// Finds the feature that an emission is about. A harness may use its own ids, so description and index match too.
    fn find_or_add(&mut self, fields: &FeatureFields) -> Option<&mut Feature> {
        let description = plain(&fields.feature.description, MAX_DESCRIPTION);
        let has_id = |feature: &Feature| feature.id == fields.feature_id;
        let has_text =
            |feature: &Feature| description != OMITTED && feature.details.description == description;
        let listed_with = |test: &dyn Fn(&Feature) -> bool| {
            self.all.iter().position(|feature| feature.in_list.is_some() && test(feature))
        };
        let found = listed_with(&|feature| has_id(feature) && has_text(feature))
            .or_else(|| listed_with(&has_text))
            .or_else(|| self.all.iter().position(has_id))
            .or_else(|| listed_with(&|feature| feature.index == fields.feature_index));
        if found.is_none() && self.all.len() < MAX_FEATURES {
            self.all.push(Feature {
                id: fields.feature_id.clone(),
                index: fields.feature_index,
                details: FeatureDetails {
                    category: fields.feature.category,
                    description,
                    ..FeatureDetails::default()
                },
                status: FeatureStatus::Pending,
                in_list: None,
            });
            return self.all.last_mut();
        }
        self.all.get_mut(found?)
    }

    pub fn rows(&self) -> Vec<FeatureRow> {
        let is_current = |feature: &Feature| self.current.as_ref().is_some_and(|(id, _)| *id == feature.id);
        let row = |feature: &Feature| FeatureRow {
            feature_id: feature.id.to_string(),
            feature_index: feature.index,
            category: feature.details.category,
            description: feature.details.description.clone(),
            status: match feature.status {
                FeatureStatus::Pending if is_current(feature) => FeatureStatus::InProgress,
                status => status,
            },
        };
        let mut rows: Vec<_> = self.all.iter().map(row).collect();
        rows.sort_by_key(|row| row.feature_index);
        rows
    }
}

//! A map from a model's name to its figures.
//!
//! Each session has several of these, nearly always with one entry, and a batch can have tens of thousands of sessions.
//! The usual maps make room for between four and eleven entries at once. This one is a sorted slice with none to spare.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByModel<V>(Box<[(String, V)]>);

impl<V> Default for ByModel<V> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<V> ByModel<V> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, model: &str) -> Option<&V> {
        Some(&self.0[self.place(model).ok()?].1)
    }

    pub fn get_mut(&mut self, model: &str) -> Option<&mut V> {
        Some(&mut self.0[self.place(model).ok()?].1)
    }

    /// The model's figures, which are added if it has none yet.
    pub fn entry(&mut self, model: &str) -> &mut V
    where
        V: Default,
    {
        let place = self.place(model).unwrap_or_else(|place| {
            let mut entries = std::mem::take(&mut self.0).into_vec();
            entries.reserve_exact(1);
            entries.insert(place, (model.into(), V::default()));
            self.0 = entries.into();
            place
        });
        &mut self.0[place].1
    }

    /// In the order of the names.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&String, &V)> + Clone {
        self.0.iter().map(|(model, figures)| (model, figures))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.iter().map(|(model, _)| model)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, figures)| figures)
    }

    pub fn map<W>(&self, change: impl Fn(&V) -> W) -> ByModel<W> {
        ByModel(self.0.iter().map(|(model, figures)| (model.clone(), change(figures))).collect())
    }

    fn place(&self, model: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| name.as_str().cmp(model))
    }
}

/// Of two entries for one model, the later stays.
impl<V> FromIterator<(String, V)> for ByModel<V> {
    fn from_iter<I: IntoIterator<Item = (String, V)>>(entries: I) -> Self {
        Self(BTreeMap::from_iter(entries).into_iter().collect())
    }
}

impl<V> IntoIterator for ByModel<V> {
    type Item = (String, V);
    type IntoIter = std::vec::IntoIter<(String, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<V: Serialize> Serialize for ByModel<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for ByModel<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(BTreeMap::deserialize(deserializer)?.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_one_entry_for_each_model_in_the_order_of_their_names() {
        let mut calls = ByModel::<u64>::default();
        for model in ["gpt-5", "claude", "o3", "claude"] {
            *calls.entry(model) += 1;
        }
        let json = serde_json::to_string(&calls).unwrap();
        assert_eq!(json, r#"{"claude":2,"gpt-5":1,"o3":1}"#);
        assert_eq!((calls.get("claude"), calls.get("gpt")), (Some(&2), None));
        assert_eq!(serde_json::from_str::<ByModel<u64>>(r#"{"o3":1,"gpt-5":1,"claude":2}"#).unwrap(), calls);
    }
}

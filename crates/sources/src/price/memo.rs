//! Remembers the list's price of each call from one process to the next, since loading the list takes some 50 ms.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use observe_model::usage::Money;
use xxhash_rust::xxh3::xxh3_64;

/// By a hash of all that a price depends on.
pub type Prices = BTreeMap<u64, Option<Money>>;

#[derive(Debug)]
pub struct PriceMemo {
    earlier: Prices,
    used: Mutex<Prices>,
}

impl PriceMemo {
    pub fn new(earlier: Prices) -> Self {
        Self { earlier, used: Mutex::default() }
    }

    pub(super) fn price(
        &self,
        question: &impl std::fmt::Debug,
        look_up: impl FnOnce() -> Option<Money>,
    ) -> Option<Money> {
        let key = xxh3_64(format!("{} {question:?}", env!("CARGO_PKG_VERSION")).as_bytes());
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        *used.entry(key).or_insert_with(|| self.earlier.get(&key).copied().unwrap_or_else(look_up))
    }

    /// The prices that were asked for, unless they are just those that it began with.
    pub fn changed(&self) -> Option<Prices> {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        (*used != self.earlier).then(|| used.clone())
    }
}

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
        let key = xxh3_64(format!("{question:?}").as_bytes());
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        *used.entry(key).or_insert_with(|| self.earlier.get(&key).copied().unwrap_or_else(look_up))
    }

    /// The prices that were asked for, unless they are just those that it began with.
    pub fn changed(&self) -> Option<Prices> {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        (*used != self.earlier).then(|| used.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_of_an_earlier_process_is_not_looked_up_again() {
        let first = PriceMemo::new(Prices::new());
        first.price(&"a call", || Some(Money(7)));
        let second = PriceMemo::new(first.changed().unwrap());
        assert_eq!((second.price(&"a call", || None), second.changed()), (Some(Money(7)), None));
        assert_eq!(second.price(&"another", || None), None);
    }
}

//! Sorting for lists that are short or seldom sorted. Each call of the standard sort adds some 8 KB of its own
//! to the binary; these all share one.

use std::cmp::Ordering;

/// Both are stable.
pub trait Order<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T> Order<T> for Vec<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let places = sorted_places(self.len(), &|a, b| compare(&self[a], &self[b]));
        let mut items: Vec<_> = self.drain(..).map(Some).collect();
        self.extend(places.into_iter().filter_map(|place| items[place].take()));
    }
}

#[inline(never)]
fn sorted_places(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut places: Vec<_> = (0..count).collect();
    places.sort_by(|&a, &b| compare(a, b));
    places
}

#[test]
fn items_with_equal_keys_keep_their_order() {
    let mut words = vec!["ccc", "b", "dd", "a"];
    words.order_by_key(|word| word.len());
    assert_eq!(words, ["b", "a", "dd", "ccc"]);
}

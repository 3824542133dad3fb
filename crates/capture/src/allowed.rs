//! The fields that `metadata` capture lets through. Whatever is not listed stays out, keys included.

use crate::tape::Token;

/// A tree of paths. In a path, `*` is any key or item, and `#` any key that holds a number or a boolean.
#[derive(Default)]
pub struct Allowed {
    children: Vec<(&'static str, Allowed)>,
}

impl Allowed {
    pub const NOTHING: &'static Self = &Self { children: Vec::new() };

    /// `paths` are separated by spaces, and their steps by dots.
    pub fn of(paths: &'static str) -> Self {
        let mut root = Self::default();
        for path in paths.split_whitespace() {
            path.split('.').fold(&mut root, |node, step| {
                let index = node.children.iter().position(|(name, _)| *name == step).unwrap_or_else(|| {
                    node.children.push((step, Self::default()));
                    node.children.len() - 1
                });
                &mut node.children[index].1
            });
        }
        root
    }

    /// What is allowed of `value`, which lies under `key` or is an item of an array.
    pub fn within(&self, key: Option<&str>, value: Token) -> Option<&Self> {
        let is_text = matches!(value, Token::Text(_) | Token::Cut(..));
        let is_group = matches!(value, Token::Array | Token::Object);
        let fits = |(step, child): &&(&str, Self)| match *step {
            "#" => !is_text && !is_group,
            _ => (*step == "*" || Some(*step) == key) && is_group != child.children.is_empty(),
        };
        self.children.iter().find(fits).map(|(_, child)| child)
    }
}

//! The field types and macros that emissions are declared with. A field's type decides whether `metadata` capture keeps
//! it, so a new field can't leak by oversight: a `String` is removed, an [`Identifier`] or a number is kept.

use observe_config::options::number_in;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::text::plain;

/// Stands in for text that a category requires and `metadata` capture leaves out.
pub const OMITTED: &str = "[omitted]";
const MAX_IDENTIFIER: usize = 200;

pub trait Strip {
    /// Removes all text, and returns whether what is left is worth keeping.
    fn strip(&mut self) -> bool {
        true
    }
}

impl Strip for u32 {}
impl Strip for i64 {}
impl Strip for bool {}
impl Strip for Amount {}
impl Strip for Identifier {}

impl Strip for String {
    fn strip(&mut self) -> bool {
        *self = OMITTED.into();
        false
    }
}

impl<T: Strip> Strip for Vec<T> {
    fn strip(&mut self) -> bool {
        self.retain_mut(T::strip);
        !self.is_empty()
    }
}

impl<T: Strip> Strip for Option<T> {
    fn strip(&mut self) -> bool {
        self.take_if(|value| !value.strip());
        self.is_some()
    }
}

impl Strip for Extra {
    /// Even numbers are removed, since their keys may be private text.
    fn strip(&mut self) -> bool {
        self.0.clear();
        false
    }
}

/// A name or an id: one line of at most 200 characters, which every capture mode keeps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ts_rs::TS, schemars::JsonSchema)]
pub struct Identifier(String);

impl From<&str> for Identifier {
    fn from(text: &str) -> Self {
        Self(plain(text, MAX_IDENTIFIER))
    }
}

impl std::ops::Deref for Identifier {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Identifier {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self)
    }
}

impl<'de> Deserialize<'de> for Identifier {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.as_str().into())
    }
}

/// A number from 0 up. Durations are in milliseconds, and sizes in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, ts_rs::TS, schemars::JsonSchema)]
pub struct Amount(#[schemars(range(min = 0))] pub f64);

impl Amount {
    pub fn whole(number: i64) -> Self {
        Self(number.max(0) as f64)
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.fract() == 0.0 {
            serializer.serialize_u64(self.0 as u64)
        } else {
            serializer.serialize_f64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_in(deserializer, 0.0, 9e15, "0 or more").map(Self)
    }
}

/// Fields that a harness has added, passed on unchanged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Extra(Map<String, Value>);

impl ts_rs::TS for Extra {
    type WithoutGenerics = Self;
    type OptionInnerType = Self;

    fn name(_: &ts_rs::Config) -> String {
        "Record<string, unknown>".into()
    }

    fn inline(config: &ts_rs::Config) -> String {
        Self::name(config)
    }

    fn inline_flattened(config: &ts_rs::Config) -> String {
        Self::name(config)
    }
}

/// Declares structs: the required fields, then the optional ones. Every struct keeps unknown fields in `extra`, but
/// only one declared `open` allows them in its TypeScript type.
macro_rules! shapes {
    ($($(#[$doc:meta])* $openness:ident $name:ident $required:tt optional $optional:tt)*) => {
        $(shapes!(@$openness $(#[$doc])* $name $required $optional);)*
    };
    (@open $($rest:tt)*) => { shapes!(@with flatten $($rest)*); };
    (@struct $($rest:tt)*) => { shapes!(@with skip $($rest)*); };
    (
        @with $extra_in_typescript:ident $(#[$doc:meta])* $name:ident
        { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? }
        { $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty),* $(,)? }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, ts_rs::TS, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[serde(expecting = "an object")]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
            $(
                $(#[$optional_doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                #[ts(optional)]
                pub $optional: Option<$optional_type>,
            )*
            #[serde(flatten)]
            #[ts($extra_in_typescript)]
            pub extra: Extra,
        }

        impl Strip for $name {
            fn strip(&mut self) -> bool {
                $(self.$field.strip();)*
                $(self.$optional.strip();)*
                self.extra.strip();
                true
            }
        }
    };
}

/// Declares enums that serialize as snake-case strings. The first variant of each is its default.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $first:ident $(, $other:ident)* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, ts_rs::TS, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            #[default]
            $first,
            $($other,)*
        }

        impl Strip for $name {}
    )*};
}

pub(super) use {choices, shapes};

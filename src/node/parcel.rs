//! A snapshot or a summary, as `lib/rows.js` unpacks it.

use std::sync::Arc;

use foldhash::HashMap;
use napi::bindgen_prelude::{Int32Array, ObjectFinalize};
use napi::{Env, Result};
use napi_derive::napi;

use crate::engine::parcel::{Parcel, is_large};
use crate::jobs::work::to_json;

#[napi(object, object_from_js = false)]
pub struct Sent {
    pub json: String,
    /// For a large snapshot, whose JSON has none.
    pub rows: Option<Rows>,
}

impl Sent {
    pub fn new(env: Env, parcel: Arc<Parcel>) -> Result<Self> {
        let json = parcel.json.clone();
        let rows = is_large(&parcel.snapshot).then(|| Rows(parcel));
        if let Some(rows) = &rows {
            // V8 must know of the memory that an unreachable snapshot holds, or it is in no hurry to collect it.
            env.adjust_external_memory(rows.0.own_bytes as i64)?;
        }
        Ok(Self { json, rows })
    }
}

#[napi(string_enum = "lowercase")]
#[derive(Clone, Copy)]
pub enum RowList {
    Agents,
    Sessions,
}

#[napi(custom_finalize)]
pub struct Rows(Arc<Parcel>);

#[napi]
impl Rows {
    /// For each row of the list, where it stands in that of `earlier`, or -1 if it is new or has changed.
    #[napi(catch_unwind)]
    pub fn places_in(&self, list: RowList, earlier: Option<&Rows>) -> Int32Array {
        let (now, then) = (&self.0.snapshot, earlier.map(|earlier| &earlier.0.snapshot));
        Int32Array::new(match list {
            RowList::Agents => places(&now.agents, then.map_or(&[], |then| &then.agents)),
            RowList::Sessions => places(&now.sessions, then.map_or(&[], |then| &then.sessions)),
        })
    }

    #[napi(catch_unwind)]
    pub fn row(&self, list: RowList, index: u32) -> String {
        match list {
            RowList::Agents => to_json(&self.0.snapshot.agents.get(index as usize)),
            RowList::Sessions => to_json(&self.0.snapshot.sessions.get(index as usize)),
        }
    }
}

impl ObjectFinalize for Rows {
    fn finalize(self, env: Env) -> Result<()> {
        env.adjust_external_memory(-(self.0.own_bytes as i64)).map(drop)
    }
}

fn places<Row>(rows: &[Arc<Row>], earlier: &[Arc<Row>]) -> Vec<i32> {
    let known: HashMap<_, _> = earlier.iter().map(Arc::as_ptr).zip(0..).collect();
    rows.iter().map(|row| known.get(&Arc::as_ptr(row)).copied().unwrap_or(-1)).collect()
}

//! OTLP/HTTP with protobuf, in the terms of OpenTelemetry's conventions for generative AI.

mod metrics;
mod proto;
mod trace;

use std::collections::BTreeMap;
use std::sync::Arc;

use observe_config::export::{Checkout, Otlp};
use observe_model::record::Workspace;
use prost::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use self::metrics::Meter;
pub use self::trace::Trace;
use super::BatchIdentity;
use super::queue::Parcel;

const MAX_RESOURCES: usize = 64;

/// An encoded resource.
pub type Resource = Arc<[u8]>;

/// One resource for each repository and branch that a batch's sessions work in.
#[derive(Default)]
pub struct Resources(BTreeMap<Checkout, Resource>);

impl Resources {
    pub fn of(&mut self, workspace: Option<&Workspace>, batch: &BatchIdentity, plan: &Otlp) -> Resource {
        let given =
            workspace.map(|at| Checkout { repository: at.repository.clone(), branch: at.branch.clone() });
        let given = given.filter(|given| self.0.len() < MAX_RESOURCES || self.0.contains_key(given));
        let checkout = given.unwrap_or_else(|| plan.checkout.clone());
        Arc::clone(self.0.entry(checkout).or_insert_with_key(|Checkout { repository, branch }| {
            // Prometheus tells resources apart by the instance id alone, so each run and checkout needs its own.
            let writer = serde_json::json!([batch.run_started_at, repository, branch]).to_string();
            let instance = format!("{:016x}", xxh3_64_with_seed(writer.as_bytes(), batch.seed()));
            let ours = [
                ("service.instance.id", Some(&instance)),
                ("vcs.repository.name", repository.as_ref()),
                ("vcs.ref.head.name", branch.as_ref()),
            ];
            let ours = ours.into_iter().filter_map(|(key, value)| Some((key, value?)));
            let all: BTreeMap<_, _> =
                ours.chain(plan.resource.iter().map(|(key, value)| (&**key, value))).collect();
            let attributes = all.into_iter().map(|(key, value)| proto::attribute(key, &**value)).collect();
            proto::Resource { attributes }.encode_to_vec().into()
        }))
    }
}

/// The body of a request for spans or for metrics: the two have the same shape.
pub fn body(parcels: &[Parcel]) -> Vec<u8> {
    let mut by_resource = BTreeMap::<_, Vec<_>>::new();
    for parcel in parcels {
        let resource = parcel.resource.as_deref().unwrap_or_default();
        by_resource.entry(resource).or_default().push(parcel.bytes.clone());
    }
    let resources = by_resource.into_iter().map(|(resource, items)| {
        let scope = proto::Scope { name: "squad-observe".into(), version: env!("CARGO_PKG_VERSION").into() };
        proto::ResourceItems { resource: resource.into(), scope_items: proto::ScopeItems { scope, items } }
    });
    proto::Request { resources: resources.collect() }.encode_to_vec()
}

/// How many items a successful answer says were rejected. Some receivers answer with JSON, or with nothing.
pub fn rejected(answer: &[u8]) -> u64 {
    let partial = proto::Response::decode(answer).ok().and_then(|response| response.partial_success);
    partial.map_or(0, |partial| partial.rejected.max(0) as u64)
}

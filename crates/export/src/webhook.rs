//! Webhook items, and the JSON that carries several of them.

use observe_config::export::WebhookKind;
use observe_model::own::FORMAT_VERSION;
use serde_json::{Value, json};
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::BatchIdentity;
use super::queue::Parcel;

/// `key` must be unique among the batch's items of this kind, and the same on every export of the log.
pub fn item(batch: &BatchIdentity, kind: WebhookKind, key: &str, data: &Value) -> Parcel {
    let id = xxh3_128_with_seed(format!("{} {key}", json!(kind)).as_bytes(), batch.seed());
    let item = json!({ "id": format!("{id:032x}"), "kind": kind, "batchId": batch.id, "data": data });
    Parcel::item(item.to_string())
}

/// A request's idempotency id and its body.
pub fn body(parcels: &[Parcel]) -> (String, Vec<u8>) {
    let items = parcels.iter().map(|parcel| &parcel.bytes[..]).collect::<Vec<_>>().join(&b',');
    let id = format!("{:032x}", xxh3_128(&items));
    let head = format!(r#"{{"version":{FORMAT_VERSION},"id":"{id}","items":["#);
    (id, [head.as_bytes(), &items, b"]}"].concat())
}

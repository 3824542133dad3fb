//! Where an event holds the texts of an agent's story.

use observe_json::Envelope;
use observe_model::story::Passage;

use super::tools::without_end_mark;
use super::types::{Kind, kind_of};
use crate::fields::Fields;

pub fn find(line: &Envelope, wanted: Passage) -> Option<String> {
    let data = || Fields::parse(line.data, None);
    match (kind_of(&line.type_name)?, wanted) {
        (Kind::Prompt, Passage::Prompt) | (Kind::Message, Passage::Answer) => {
            data().string("content").map(Into::into)
        }
        (Kind::ToolStart, Passage::Arguments(_)) => data().raw("arguments").map(Into::into),
        (Kind::ToolEnd, Passage::Output(_)) => {
            let data = data();
            let output =
                data.object("result").string("content").or_else(|| data.object("error").string("message"));
            Some(without_end_mark(&output.or_else(|| data.string("error"))?).into())
        }
        _ => None,
    }
}

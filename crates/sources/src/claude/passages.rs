//! Where a message holds the texts of an agent's story.

use observe_json::Envelope;
use observe_model::story::Passage;

use super::message::{Message, output};
use super::tools::without_exit_code;
use super::types::{Kind, kind_of};

pub fn find(line: &Envelope, wanted: Passage) -> Option<String> {
    let kind = kind_of(&line.type_name)?;
    let message = || Message::parse(kind, line.data, None);
    match (kind, wanted) {
        (Kind::TaskStart, Passage::Prompt) => message().data.string("prompt").map(Into::into),
        (Kind::User, Passage::Prompt) | (Kind::Assistant | Kind::ApiMessage, Passage::Answer) => {
            Some(message())
                .filter(|message| !message.is_synthetic())
                .map(|message| output(&message.inner).into())
        }
        (Kind::Assistant | Kind::ApiMessage, Passage::Arguments(id)) => {
            message().blocks("tool_use").find(|call| call.is("id", id))?.raw("input").map(Into::into)
        }
        (Kind::User, Passage::Output(id)) => {
            let result = message().blocks("tool_result").find(|result| result.is("tool_use_id", id))?;
            Some(without_exit_code(&output(&result)).into())
        }
        _ => None,
    }
}

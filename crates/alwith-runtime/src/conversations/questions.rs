//! Answering a conversation's questions.

use alwith_api::{ConversationAnswerParams, ResponseError, TurnAnswer};
use serde_json::{Value, json};

use super::commands::{Handled, Reply};
use super::driver::Driver;
use super::settings::check_name;
use crate::core::state::{Caller, PERMISSION, Question};
use crate::core::{Directive, invalid};

/// A turn's row is written whole whenever it changes. The history has the answers beyond these.
const MAX_ANSWERS: usize = 256;

/// ACP's result for `response`, and the choice that it stands for.
fn result_for(question: &Question, response: Value) -> Result<(Value, String), ResponseError> {
    let bad = |why: String| Err(invalid(format!("bad params for conversationAnswer: response: {why}")));
    if question.method != PERMISSION {
        return match response["action"].as_str() {
            Some(action @ ("accept" | "decline" | "cancel")) => Ok((response.clone(), action.to_owned())),
            _ => bad("a questionnaire takes an action of accept, decline or cancel".into()),
        };
    }
    let result = match response {
        Value::String(option) => json!({"outcome": {"outcome": "selected", "optionId": option}}),
        other => other,
    };
    if result["outcome"]["outcome"] == "cancelled" {
        return Ok((result, "cancelled".into()));
    }
    let params = question.params();
    let offered =
        Vec::from_iter(params["options"].as_array().into_iter().flatten().filter_map(|it| it["optionId"].as_str()));
    match result["outcome"]["optionId"].as_str().filter(|option| offered.contains(option)).map(str::to_owned) {
        Some(option) if result["outcome"]["outcome"] == "selected" => Ok((result, option)),
        _ => bad(format!("expected one of the offered options; the options are {}", offered.join(", "))),
    }
}

impl Driver<'_> {
    pub fn answer(&mut self, caller: Caller, params: ConversationAnswerParams) -> Handled {
        let client = self.core.state.clients.table.get(&caller.client);
        let by = params.by.or(client.map(|client| client.name.clone())).unwrap_or_default();
        check_name("conversationAnswer: by", &by)?;
        self.give_answer(params.question_id, params.response, by).map(|()| Reply::Null)
    }

    pub fn give_answer(&mut self, question_id: String, response: Value, by: String) -> Result<(), ResponseError> {
        let (agent, question) = self.core.question_of(self.key, &question_id)?;
        let (result, choice) = result_for(question, response)?;
        let position = question.position;
        let answer = TurnAnswer {
            question_id,
            title: question.details.title.clone(),
            choice: format!("{choice:.1024}"),
            by: by.clone(),
            at: self.now(),
        };
        self.direct(Directive::Answer { agent, position, result, by });
        if let Some(id) = self.it.running.as_ref().map(|running| running.turn.clone())
            && let Some(turn) = self.edit_turn(&id, false).filter(|turn| turn.answers.len() < MAX_ANSWERS)
        {
            turn.answers.push(answer);
        }
        Ok(())
    }
}

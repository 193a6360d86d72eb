//! Has a conversation's rules judge its permission requests, one at a time and oldest first. Until its verdict a
//! request is held back, so that one which a rule settles never seems to need a person.

use alwith_api::{ResponseError, Rule, RuleVerdict};
use serde_json::Value;

use super::driver::Driver;
use super::rows::Judging;
use super::settings::check_size;
use crate::core::state::{Case, PERMISSION, Question, Work};
use crate::core::{Directive, Outcome, invalid};
use crate::framing::frame;
use crate::rules;

pub(super) fn check_rules(method: &str, rules: &Option<Vec<Rule>>) -> Result<(), ResponseError> {
    let Some(rules) = rules else { return Ok(()) };
    rules::check(rules).map_err(|why| invalid(format!("bad params for {method}: {why}")))?;
    check_size(method, "rules", rules)
}

/// The option that carries out a verdict. Which of two such options is meant, only a person can say.
fn option_for(question: &Question, verdict: RuleVerdict) -> Option<Value> {
    let kind = match verdict {
        RuleVerdict::Allow => "allow_once",
        RuleVerdict::Deny => "reject_once",
        _ => return None,
    };
    let params = question.params();
    let mut fitting = params["options"].as_array()?.iter().filter(|option| option["kind"] == kind);
    match (fitting.next(), fitting.next()) {
        (Some(option), None) => option["optionId"].as_str().map(Value::from),
        _ => None,
    }
}

impl Driver<'_> {
    /// Takes rules that [`check_rules`] has passed. Open requests are judged anew, and those on show stay there.
    pub fn set_rules(&mut self, rules: Option<Vec<Rule>>) {
        let Some(rules) = rules.filter(|rules| *rules != self.it.rules) else { return };
        let open = self.core.questions_of(self.key).into_iter().map(|(_, question)| question);
        let mut shown = open.filter(|question| question.method == PERMISSION && !self.is_held(question));
        let shown_through = shown.next_back().map_or(0, |question| question.position);
        self.it.judging = Judging { shown_through, ..Judging::default() };
        self.it.rules = rules;
    }

    /// Whether clients are not to see `question` yet.
    pub fn is_held(&self, question: &Question) -> bool {
        !self.it.rules.is_empty() && question.method == PERMISSION && question.position > self.it.judging.shown_through
    }

    pub fn judge_next_question(&mut self) {
        if self.it.rules.is_empty() || self.it.judging.request.is_some() {
            return;
        }
        let mut open = self.core.questions_of(self.key).into_iter().map(|(_, question)| question);
        let Some(question) = open.find(|it| it.method == PERMISSION && it.position > self.it.judging.through) else {
            return;
        };
        // The launch may name another directory by now, which is for the next agent.
        let session = self.it.session().and_then(|session| self.core.state.sessions.get(&session.id));
        let cwd = session.map(|session| session.cwd.clone()).or(self.it.settings.launch.cwd.clone());
        let case = Case { rules: self.it.rules.clone(), tool: question.details.clone(), cwd: cwd.unwrap_or_default() };
        self.it.judging.through = question.position;
        let id = self.next_number();
        self.it.judging.request = Some(id);
        self.direct(Directive::Work { id, work: Work::Judge(Box::new(case)) });
    }

    pub fn question_judged(&mut self, outcome: Outcome) {
        let judging = &mut self.it.judging;
        judging.request = None;
        judging.shown_through = judging.shown_through.max(judging.through);
        let Some(index) = outcome.ok().and_then(|index| frame::read::<usize>(&index)) else { return };
        // Somebody may have answered it meanwhile.
        let mut open = self.core.questions_of(self.key).into_iter().map(|(_, question)| question);
        let Some(question) = open.find(|it| it.position == self.it.judging.through) else { return };
        if let Some(option) = self.it.rules.get(index).and_then(|rule| option_for(question, rule.then)) {
            let question_id = self.core.config().question_id(question);
            // If this is refused, the question is left to a person.
            let _ = self.give_answer(question_id, option, format!("rules[{index}]"));
        }
    }
}

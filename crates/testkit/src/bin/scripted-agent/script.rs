//! Runs a prompt's text as a turn.

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, mem, process, thread};

use serde_json::{Value, json};

use crate::agent::{Agent, error};

/// Text that compresses to no less than three quarters.
fn noise(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

pub struct Turn {
    pub agent: &'static Agent,
    pub session: String,
    /// The id of the agent's message.
    pub message: String,
    pub cancelled: Arc<AtomicBool>,
}

impl Turn {
    pub fn run(&self, id: &Value, prompt: &Value) {
        let texts = prompt.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
        let script: String = if self.agent.flags.last_block { texts.rev().take(1).collect() } else { texts.collect() };
        if script == "refuse" {
            return self.agent.respond(id, Err(error(-32602, "the prompt is refused")));
        }
        let message = self.agent.fresh_id("u");
        let content = json!({"type": "text", "text": script});
        let chunk = json!({"sessionUpdate": "user_message_chunk", "messageId": message, "content": content});
        self.agent.remember(&self.session, &chunk);
        if self.agent.is_v2() {
            self.update(json!({"sessionUpdate": "user_message", "messageId": message, "content": prompt}));
            self.agent.respond(id, Ok(json!({"messageId": message})));
        }
        self.report("running");

        let ending = script.split(';').find_map(|step| self.step(step.trim()).or_else(|| self.cancellation()));
        let reason = ending.as_deref().unwrap_or("end_turn");
        let failure = (reason == "error").then(|| error(-32603, "the model failed"));
        if self.agent.is_v2() {
            let mut idle = json!({"sessionUpdate": "state_update", "state": "idle", "stopReason": reason});
            if let Some(failure) = failure {
                idle["error"] = failure;
            }
            self.update(idle);
        } else {
            self.agent.respond(id, failure.map_or_else(|| Ok(json!({"stopReason": reason})), Err));
        }
    }

    /// Gives the stop reason if the step ends the turn.
    fn step(&self, step: &str) -> Option<String> {
        let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
        let number = |index| rest.split(' ').nth(index).and_then(|word| word.parse::<usize>().ok()).unwrap_or(0);
        match verb {
            "say" => self.say(rest),
            "flood" => self.count(number(0), number(1), 0),
            "noise" => (0..number(0)).for_each(|_| self.say(&noise(number(1)))),
            "grumble" => (0..number(0)).for_each(|_| eprintln!("{}", noise(number(1)))),
            "resend" => self.resend(number(0)),
            "drip" => self.count(number(0), 0, number(1)),
            "image" => self.show(json!({"type": "image", "mimeType": "image/png", "data": "A".repeat(number(0))})),
            "update" => self.update(serde_json::from_str(rest).unwrap()),
            "title" => self.update(json!({"sessionUpdate": "session_info_update", "title": rest})),
            "ask" => self.ask(rest),
            "form" => {
                let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
                let params = json!({"mode": "form", "message": "Who are you?", "requestedSchema": schema});
                self.say(self.question("elicitation/create", params)["action"].as_str().unwrap_or("error"));
            }
            "env" => self.say(&env::var(rest).unwrap_or("unset".into())),
            "spawn" => self.say(&crate::children::spawn()),
            "listen" => {
                let listener = TcpListener::bind("127.0.0.1:0").unwrap();
                self.say(&listener.local_addr().unwrap().port().to_string());
                mem::forget(listener);
            }
            "sleep" => self.sleep(number(0)),
            "wait" => self.pause_until(|| Path::new(rest).exists()),
            "hang" => self.pause_until(|| false),
            "stuck" => crate::idle_forever(),
            "stderr" => eprintln!("{rest}"),
            "exit" => process::exit(number(0) as i32),
            "stop" => return Some(rest.into()),
            "fail" => return Some("error".into()),
            _ => self.say(step),
        }
        None
    }

    fn cancellation(&self) -> Option<String> {
        self.cancelled.load(SeqCst).then(|| "cancelled".into())
    }

    fn pause_until(&self, done: impl Fn() -> bool) {
        while !done() && self.cancellation().is_none() {
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn sleep(&self, milliseconds: usize) {
        let end = Instant::now() + Duration::from_millis(milliseconds as u64);
        self.pause_until(|| Instant::now() >= end);
    }

    fn count(&self, chunks: usize, width: usize, pause: usize) {
        for number in (0..chunks).take_while(|_| self.cancellation().is_none()) {
            let text = format!("{number} ");
            let padding = " ".repeat(width.saturating_sub(text.len()));
            self.say(&(text + &padding));
            self.sleep(pause);
        }
    }

    /// Runs a tool that sends all of its output again with each new line of 80 bytes, as some build tools do.
    fn resend(&self, lines: usize) {
        let id = self.agent.fresh_id("t");
        let mut output = String::new();
        for line in 0..lines {
            output +=
                &format!("{:<79}\n", format!("line {line}: compiled src/{}.rs in {} ms", noise(24), fastrand::u16(..)));
            let status = if line + 1 == lines { "completed" } else { "in_progress" };
            let content = json!([{"type": "content", "content": {"type": "text", "text": output}}]);
            self.update(
                json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status, "content": content}),
            );
        }
    }

    fn ask(&self, path: &str) {
        let mut call = json!({"toolCallId": self.agent.fresh_id("t"), "title": "Do the thing", "kind": "execute"});
        if Path::new(path).is_absolute() {
            call["kind"] = "edit".into();
            call["locations"] = json!([{"path": path}]);
        }
        let options = json!([
            {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
            {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
        ]);
        let params = if self.agent.is_v2() {
            json!({"title": "Do the thing", "subject": {"type": "tool_call", "toolCall": call}, "options": options})
        } else {
            json!({"toolCall": call, "options": options})
        };
        let answer = self.question("session/request_permission", params);
        self.say(answer["outcome"]["optionId"].as_str().unwrap_or("cancelled"));
    }

    fn question(&self, method: &str, mut params: Value) -> Value {
        params["sessionId"] = self.session.as_str().into();
        self.report("requires_action");
        let answer = self.agent.request(method, params);
        self.report("running");
        answer
    }

    fn report(&self, state: &str) {
        if self.agent.is_v2() {
            self.update(json!({"sessionUpdate": "state_update", "state": state}));
        }
    }

    fn say(&self, text: &str) {
        self.show(json!({"type": "text", "text": text}));
    }

    fn show(&self, content: Value) {
        let update = json!({"sessionUpdate": "agent_message_chunk", "messageId": self.message, "content": content});
        self.agent.remember(&self.session, &update);
        self.update(update);
    }

    fn update(&self, update: Value) {
        self.agent.update(&self.session, update);
    }
}

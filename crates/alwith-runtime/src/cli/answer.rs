//! `answer`: answers one of a conversation's open questions. It takes nothing over.

use std::io::{self, Write};
use std::path::PathBuf;

use alwith_api::{Conversation, ConversationSnapshot, QuestionInfo, RequestKind};
use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::connect::{Listen, Running};
use super::dialog::Dialog;
use super::keyboard::{self, Keyboard, Typed};
use super::style::ASKING;
use super::wait::{self, Waiting};
use super::{Exit, exit, identity, lookup, sanitize, values};
use crate::text::indent;

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id, key or session id, or the start of an id
    conversation: String,
    /// The question to answer; needed if several are open
    #[arg(long, value_name = "ID")]
    question: Option<String>,
    #[command(flatten)]
    choice: Choice,
    /// Who answers, for the history [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Then wait for the last turn, as `wait` does
    #[arg(long, short)]
    wait: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Choice {
    /// Allow a permission request, once
    #[arg(long)]
    allow: bool,
    /// Deny a permission request, or decline a questionnaire
    #[arg(long)]
    deny: bool,
    /// Choose this option of a permission request, by its id or number
    #[arg(long, value_name = "ID")]
    option: Option<String>,
    /// Fill in a field of a questionnaire; may be repeated
    #[arg(long = "field", value_name = "NAME=VALUE", value_parser = values::pair)]
    fields: Vec<(String, String)>,
    /// Fill in a questionnaire from a JSON object in this file, or on stdin if it is -
    #[arg(long, value_name = "FILE")]
    form: Option<PathBuf>,
}

impl Choice {
    fn is_given(&self) -> bool {
        self.allow || self.deny || self.option.is_some() || !self.fields.is_empty() || self.form.is_some()
    }

    fn response(&self, dialog: &Dialog) -> Result<Value> {
        let usage = |message: &str| Exit::Usage.because(message);
        if (self.allow && dialog.has_several("allow_once")) || (self.deny && dialog.has_several("reject_once")) {
            return Err(usage(&format!(
                "several options would do that; choose one:\n{}",
                dialog.overview().trim_end()
            )));
        }
        if self.deny {
            return Ok(dialog.refusal());
        }
        match (dialog.request.kind, &self.option, &self.form) {
            (RequestKind::Permission, Some(option), _) => dialog.choose(option).map_err(|why| usage(&why)),
            (RequestKind::Permission, ..) if self.allow => {
                dialog.allowance().ok_or_else(|| usage("it cannot be allowed just once; choose an --option"))
            }
            (RequestKind::Permission, ..) => {
                Err(usage("this is a permission request: give --allow, --deny or --option"))
            }
            (_, _, Some(file)) => match values::json_file(file)? {
                Value::Object(content) => dialog.form.accept(content).map_err(|why| usage(&why)),
                _ => bail!("{} must hold an object, with a value for each field", file.display()),
            },
            (_, None, _) if !self.allow || dialog.form.is_empty() => {
                let read = |(name, text): &(String, String)| Ok((name.clone(), dialog.form.read(name, text)?));
                let content: Result<Map<_, _>, String> = self.fields.iter().map(read).collect();
                content.and_then(|content| dialog.form.accept(content)).map_err(|why| usage(&why))
            }
            _ => Err(usage("this is a questionnaire: give --field, --form or --deny")),
        }
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let conversation = lookup::open(&client, &args.conversation).await?;
    let follower = wait::follow_last_turn(&conversation).await?;
    let now = follower.snapshot();
    let asks_here = !args.choice.is_given() && keyboard::at_terminal();
    let question_id = match (&args.question, &now.info.questions[..]) {
        (Some(id), _) => id,
        (None, []) => {
            return Err(Exit::NotFound.because(format!("conversation {} has no open question", conversation.id())));
        }
        (None, [first, rest @ ..]) if rest.is_empty() || asks_here => &first.question_id,
        (None, _) => {
            let open = describe_open(&conversation, now).await?;
            return Err(Exit::Usage.because(format!("several questions are open; name one with --question\n{open}")));
        }
    };
    let question = conversation.question(question_id).await?;
    let mut dialog = Dialog::of_question(&question, now)?;
    let response = if args.choice.is_given() {
        args.choice.response(&dialog)?
    } else if asks_here {
        ask(&mut dialog).await?
    } else {
        let open = describe(conversation.id(), &question, &dialog);
        return Err(Exit::Usage.because(format!("there is no terminal to ask at, and no flag gives an answer\n{open}")));
    };

    let by = args.by.unwrap_or_else(identity::user_name);
    let verdict = dialog.verdict(&response);
    let choice = response["outcome"].get("optionId").or(response.get("action")).cloned();
    let answered = conversation.answer(question_id, response).with(|params| params.by = Some(by.clone()));
    answered.await.map_err(exit::explain_owner).context("the answer was not taken")?;
    writeln!(io::stderr(), "{verdict}: {}", dialog.summary())?;
    drop(follower);
    if args.wait {
        let turn = wait::last_turn(&client, &conversation).await?;
        return wait::wait(&client, &conversation, turn, Waiting::default(), args.json).await;
    }
    if args.json {
        let receipt = json!({
            "conversationId": conversation.id(),
            "questionId": question.question_id,
            "title": question.title,
            "choice": choice.unwrap_or_else(|| "cancelled".into()),
            "by": by,
        });
        writeln!(io::stdout(), "{}", sanitize::json(&receipt))?;
    }
    Ok(Exit::Done)
}

/// Puts the question to the user. Whoever leaves has answered nothing.
async fn ask(dialog: &mut Dialog) -> Result<Value> {
    let mut keyboard = Keyboard::new()?;
    writeln!(anstream::stderr(), "{ASKING}? {}{ASKING:#}", dialog.title())?;
    for line in sanitize::text(&dialog.details()).lines() {
        writeln!(io::stderr(), "{line}")?;
    }
    keyboard.discard_typeahead();
    loop {
        write!(io::stderr(), "{}", sanitize::text(&dialog.question()))?;
        let exit = match keyboard.next(true).await {
            Typed::Line(line) => match dialog.hear(&line) {
                Some(response) => return Ok(response),
                None => continue,
            },
            Typed::End => Exit::NeedsPerson,
            Typed::Interrupt => Exit::Interrupted,
        };
        writeln!(io::stderr(), "\nThe question is still open.")?;
        bail!(exit);
    }
}

/// The conversation's open questions, each with the command that answers it.
pub async fn describe_open(conversation: &Conversation, now: &ConversationSnapshot) -> Result<String> {
    let mut described = Vec::new();
    for listed in &now.info.questions {
        // The list leaves large params out.
        let whole = if listed.params.is_null() { conversation.question(&listed.question_id).await.ok() } else { None };
        let question = whole.as_ref().unwrap_or(listed);
        described.push(describe(conversation.id(), question, &Dialog::of_question(question, now)?));
    }
    Ok(described.join("\n\n"))
}

fn describe(conversation_id: &str, question: &QuestionInfo, dialog: &Dialog) -> String {
    let flags = match dialog.request.kind {
        RequestKind::Permission => "--allow (or --deny, or an --option)",
        RequestKind::Elicitation if dialog.form.is_empty() => "--allow (or --deny)",
        RequestKind::Elicitation => "--field NAME=VALUE (or --deny)",
    };
    let command = format!("alwith-runtime answer {conversation_id} --question {} {flags}", question.question_id);
    let parts = [format!("? {}", dialog.title()), dialog.details(), indent(&dialog.overview(), 2), command];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

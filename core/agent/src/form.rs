//! Asks the person at the client for a yes, in the client's own form. No argument of a model stands in for it.

use crate::lock;
use crate::tools::Arguments;
use oaf_store::files;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult,
    ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const TIME_TO_ANSWER: Duration = Duration::from_secs(900);
/// Past this, the oldest question is forgotten, and its answer leads to the question again.
const MOST_OPEN: usize = 64;
const QUESTION: &str = "confirmation";

pub enum Reply {
    Yes,
    /// Also for a form that was closed, failed or got no answer in time.
    No,
    /// The client is to show the form, and call again with the answer.
    Later(InputRequiredResult),
}

/// The questions that clients have yet to come back with.
#[derive(Default)]
pub struct Forms(Mutex<VecDeque<Open>>);

struct Open {
    handle: String,
    /// The tool, its arguments and the form.
    call: (String, Option<Arguments>, Value),
    asked: Instant,
}

pub fn can_be_shown(context: &RequestContext<RoleServer>) -> bool {
    let elicitation = context.client_capabilities().and_then(|all| all.elicitation);
    elicitation.is_some_and(|elicitation| elicitation.supports_form())
}

impl Forms {
    pub async fn ask(
        &self,
        message: &str,
        call: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Reply {
        let Ok(form) = form(message) else { return Reply::No };
        // From this version on, a server sends no requests of its own.
        if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
            return self.in_two_calls(form, call);
        }
        tokio::select! {
            answer = context.peer.create_elicitation_with_timeout(form, Some(TIME_TO_ANSWER)) => {
                answer.map_or(Reply::No, |answer| reply(&json!(answer)))
            }
            () = context.ct.cancelled() => Reply::No,
        }
    }

    /// An answer counts once, and only for the very call that it was asked about.
    fn in_two_calls(&self, form: ElicitRequestParams, request: &CallToolRequestParams) -> Reply {
        let call = (request.name.to_string(), request.arguments.clone(), json!(form));
        let mut open = lock(&self.0);
        let named = open.iter().position(|one| Some(&one.handle) == request.request_state.as_ref());
        let is_ours = named
            .and_then(|index| open.remove(index))
            .is_some_and(|one| one.call == call && one.asked.elapsed() < TIME_TO_ANSWER);
        if let Some(answer) = request.input_responses.as_ref().and_then(|all| all.get(QUESTION))
            && is_ours
        {
            return reply(answer);
        }
        let Ok(handle) = files::random::<16>().map(hex::encode) else { return Reply::No };
        if open.len() >= MOST_OPEN {
            open.pop_front();
        }
        open.push_back(Open { handle: handle.clone(), call, asked: Instant::now() });
        let question = (QUESTION.to_owned(), InputRequest::Elicitation(ElicitRequest::new(form)));
        Reply::Later(InputRequiredResult::new(Some([question].into()), Some(handle)))
    }
}

fn form(message: &str) -> serde_json::Result<ElicitRequestParams> {
    serde_json::from_value(json!({
        "mode": "form",
        "message": message,
        "requestedSchema": {
            "type": "object",
            "properties": {"confirmed": {"type": "boolean", "title": "Yes, this is my decision"}},
            "required": ["confirmed"],
        },
    }))
}

fn reply(answer: &Value) -> Reply {
    if answer["action"] == "accept" && answer["content"]["confirmed"] == true {
        Reply::Yes
    } else {
        Reply::No
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yes_counts_once_and_only_for_the_call_that_was_asked_about() {
        let forms = Forms::default();
        let call = |name: &str, handle: &str| {
            let yes = json!({QUESTION: {"action": "accept", "content": {"confirmed": true}}});
            let request = json!({"name": name, "requestState": handle, "inputResponses": yes});
            match forms.in_two_calls(form("?").unwrap(), &serde_json::from_value(request).unwrap()) {
                Reply::Later(asked) => asked.request_state.unwrap(),
                Reply::Yes => "yes".to_owned(),
                Reply::No => "no".to_owned(),
            }
        };
        let for_reject = call("reject", "made up");
        let for_continue = call("continue", &for_reject);
        assert_eq!(call("continue", &for_continue), "yes");
        assert_ne!(call("continue", &for_continue), "yes");
    }
}

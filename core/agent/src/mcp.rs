//! The Model Context Protocol on standard input and output. It carries calls, and decides nothing.

use crate::Closing;
use crate::form::{self, Forms, Reply};
use crate::tools::{Gate, Tools, error};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

/// Clients know the server by the reference's name.
const NAME: &str = "openadapt-agent";
const LOOK_FOR_STOP: Duration = Duration::from_millis(100);
/// Once the last run has ended, how long its answer may take to be written.
const LAST_ANSWERS: Duration = Duration::from_millis(300);

struct Server {
    tools: Arc<dyn Tools>,
    listed: Vec<Tool>,
    forms: Forms,
}

impl Server {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Tools) -> Result<T, Value> + Send + 'static,
    ) -> Result<T, Value> {
        let tools = Arc::clone(&self.tools);
        let failed = |_| Err(error("the server failed during this call, so its effect is not known"));
        tokio::task::spawn_blocking(move || work(&*tools)).await.unwrap_or_else(failed)
    }

    /// The question, once the person has said yes to it. The error is the call's response.
    async fn confirm(
        &self,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, Box<CallToolResponse>> {
        let refuse = |why| Err(as_text(Err(error(why))).into());
        if !form::can_be_shown(context) {
            return refuse(
                "a person must confirm this in a form, and this client has no form elicitation; nothing was done. \
                 They can use `openadapt-flow console` for a paused run, or `compile-agent admit` for a draft",
            );
        }
        let (name, arguments) = (request.name.clone(), request.arguments.clone().unwrap_or_default());
        match self.blocking(move |tools| tools.gate(&name, &arguments)).await {
            Ok(Gate::Ask(question)) => match self.forms.ask(&question, request, context).await {
                Reply::Yes => Ok(question),
                Reply::No => refuse("the person did not confirm this, so nothing was done"),
                Reply::Later(question) => Err(Box::new(question.into())),
            },
            Ok(Gate::Answered(answer)) => Err(as_text(Ok(answer)).into()),
            Err(why) => Err(as_text(Err(why)).into()),
        }
    }
}

fn as_text(answer: Result<Value, Value>) -> CallToolResponse {
    match answer {
        Ok(answer) => CallToolResult::success(vec![ContentBlock::text(answer.to_string())]).into(),
        Err(answer) => CallToolResult::error(vec![ContentBlock::text(answer.to_string())]).into(),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(NAME, openadapt_flow::VERSION))
            .with_instructions(self.tools.instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let is_usable =
            |tool: &&Tool| !self.tools.is_hidden_without_forms(&tool.name) || form::can_be_shown(&context);
        Ok(ListToolsResult::with_all_items(self.listed.iter().filter(is_usable).cloned().collect()))
    }

    /// A call that the client cancels still runs to its end; only its answer is dropped.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.tools.needs_a_person(&request.name) {
            return Ok(match self.confirm(&request, &context).await {
                Ok(question) => {
                    let arguments = request.arguments.unwrap_or_default();
                    as_text(
                        self.blocking(move |tools| tools.confirmed(&request.name, arguments, &question))
                            .await,
                    )
                }
                Err(response) => *response,
            });
        }
        let is_structured =
            self.listed.iter().any(|tool| tool.name == request.name && tool.output_schema.is_some());
        let call =
            self.blocking(move |tools| tools.call(&request.name, request.arguments.unwrap_or_default()));
        Ok(match call.await {
            Ok(answer) if is_structured => CallToolResult::structured(answer).into(),
            answer => as_text(answer),
        })
    }
}

/// Follows standard input. A client that has left kills the server soon after, so no save may begin.
struct EndOfInput(Closing);

impl AsyncRead for EndOfInput {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, _: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.set();
        Poll::Ready(Ok(()))
    }
}

/// Serves until the client leaves or `stop` says so, and then until the tools have closed.
pub fn serve(tools: Arc<dyn Tools>, closing: &Closing, stop: &dyn Fn() -> bool) -> Result<(), String> {
    let listed = serde_json::from_value(tools.list().into()).map_err(|why| why.to_string())?;
    let server = Server { tools: Arc::clone(&tools), listed, forms: Forms::default() };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|why| format!("cannot start the server: {why}"))?;
    let end = EndOfInput(closing.clone());
    let mut session = runtime.spawn(async {
        let (input, output) = rmcp::transport::stdio();
        match server.serve((input.chain(end), output)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|_| "the session failed"),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(_) => {
                Err("the client did not begin an MCP session; this command is for an MCP client to start")
            }
        }
    });
    let mut wait = |limit| runtime.block_on(async { tokio::time::timeout(limit, &mut session).await.ok() });
    let mut ended = None;
    while ended.is_none() && !stop() {
        ended = wait(LOOK_FOR_STOP);
    }
    closing.set();
    tools.close();
    let ended = ended.or_else(|| wait(LAST_ANSWERS));
    // A read of standard input cannot be cancelled, so do not wait for it.
    runtime.shutdown_background();
    ended.and_then(Result::ok).unwrap_or(Ok(())).map_err(str::to_owned)
}

//! The CDP events that we use, with only the fields that we use.
//!
//! Every field is optional and no string is an enum, so a newer browser cannot make one undecodable.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chromiumoxide_cdp::cdp::browser_protocol::input::DragData;
use oaf_engine::request::{self, Raw};
use oaf_model::recording;
use oaf_model::screen::Screen;
use oaf_model::traffic::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;

pub(crate) enum Event {
    Attached(Attached),
    Detached(Attached),
    Crashed,
    ContextCreated(Context),
    ContextDestroyed(String),
    ContextsCleared,
    NavigationRequested(FrameEvent),
    LoadStarted(FrameEvent),
    Navigated(Frame),
    NavigatedWithin(FrameEvent),
    Parsed,
    Loaded,
    /// The frame has stopped loading, or has left this session.
    LoadEnded(FrameEvent),
    RequestStarted(Network),
    ResponseStarted(Network),
    RequestFinished(Network),
    RequestFailed(Network),
    Paused(Paused),
    DialogOpened(Dialog),
    DialogClosed(Dialog),
    FileChooserOpened(i64),
    DragCaught(DragData),
    DownloadBegan,
    DownloadEnded {
        whole: bool,
    },
    Said(Said),
    /// A script has called a binding. Outside a guard, this becomes `Said`.
    Called(Call),
    /// The connection has ended.
    Closed,
}

/// What the page script tells us unasked.
#[derive(Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub(crate) enum Said {
    Changed,
    Landing {
        token: u64,
        stage: Stage,
        why: Option<String>,
    },
    Did {
        event: recording::Event,
        screen: Screen,
    },
    /// A mouse button is down. It is a click if `Released` says so, or if the page acts on it.
    Pressed {
        event: recording::Event,
        screen: Screen,
    },
    Released {
        clicked: bool,
    },
    Retyped {
        text: String,
    },
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Touched,
    Landed,
    Missed,
}

macro_rules! lenient {
    ($($item:item)*) => {$(
        #[derive(Clone, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}

lenient! {
    pub(crate) struct Attached { pub session_id: String, pub target_info: Target, pub waiting_for_debugger: bool }
    pub(crate) struct Target { pub target_id: String, pub r#type: String, pub url: String, pub opener_id: String }
    pub(crate) struct Context { pub id: i64, pub origin: String, pub unique_id: String, pub name: String, pub aux_data: FrameEvent }
    pub(crate) struct FrameEvent { pub frame_id: String, pub disposition: String, pub is_default: bool }
    pub(crate) struct Call { pub name: String, pub payload: String, pub execution_context_id: i64 }
    pub(crate) struct Frame { pub id: String, pub url: String, pub unreachable_url: Option<String>, pub is_restored: bool }
    pub(crate) struct Response { pub status: u16 }
    pub(crate) struct BodyPart { pub bytes: Option<String> }
    pub(crate) struct Network {
        pub request_id: String,
        pub loader_id: String,
        pub frame_id: String,
        pub r#type: String,
        pub request: HttpRequest,
        pub response: Response,
        pub canceled: bool,
    }
    pub(crate) struct HttpRequest {
        pub url: String,
        pub method: String,
        pub headers: BTreeMap<String, String>,
        pub has_post_data: bool,
        pub post_data_entries: Vec<BodyPart>,
    }
    pub(crate) struct Paused {
        pub request_id: String,
        pub network_id: Option<String>,
        pub redirected_request_id: Option<String>,
        pub frame_id: String,
        pub resource_type: String,
        pub request: HttpRequest,
        pub response_status_code: Option<u16>,
        pub response_error_reason: Option<String>,
    }
    pub(crate) struct Dialog {
        pub r#type: String,
        pub message: String,
        pub default_prompt: String,
        pub result: bool,
        pub user_input: String,
    }
    struct Wrapped {
        context: Context,
        frame: Frame,
        r#type: String,
        execution_context_unique_id: String,
        backend_node_id: i64,
        data: Option<DragData>,
        state: String,
    }
}

impl Event {
    /// `None` for a call that is not one of our page script's.
    pub fn for_our_script(self) -> Option<Self> {
        match self {
            Self::Called(call) => serde_json::from_str(&call.payload).ok().map(Self::Said),
            other => Some(other),
        }
    }

    pub fn decode(method: &str, message: &[u8]) -> Option<Self> {
        fn params<T: DeserializeOwned>(message: &[u8]) -> Option<T> {
            #[derive(Deserialize)]
            struct Message<T> {
                params: T,
            }
            serde_json::from_slice::<Message<T>>(message).ok().map(|message| message.params)
        }
        let wrapped = || params::<Wrapped>(message);
        Some(match method {
            "Target.attachedToTarget" => Self::Attached(params(message)?),
            "Target.detachedFromTarget" => Self::Detached(params(message)?),
            "Inspector.targetCrashed" => Self::Crashed,
            "Runtime.executionContextCreated" => Self::ContextCreated(wrapped()?.context),
            "Runtime.executionContextDestroyed" => {
                Self::ContextDestroyed(wrapped()?.execution_context_unique_id)
            }
            "Runtime.executionContextsCleared" => Self::ContextsCleared,
            "Runtime.bindingCalled" => Self::Called(params(message)?),
            "Page.frameRequestedNavigation" => Self::NavigationRequested(params(message)?),
            "Page.frameStartedLoading" | "Page.frameStartedNavigating" => Self::LoadStarted(params(message)?),
            "Page.frameNavigated" => {
                let Wrapped { frame, r#type, .. } = wrapped()?;
                Self::Navigated(Frame { is_restored: r#type == "BackForwardCacheRestore", ..frame })
            }
            "Page.navigatedWithinDocument" => Self::NavigatedWithin(params(message)?),
            "Page.domContentEventFired" => Self::Parsed,
            "Page.loadEventFired" => Self::Loaded,
            "Page.frameStoppedLoading" | "Page.frameDetached" => Self::LoadEnded(params(message)?),
            "Page.javascriptDialogOpening" => Self::DialogOpened(params(message)?),
            "Page.javascriptDialogClosed" => Self::DialogClosed(params(message)?),
            "Page.fileChooserOpened" => Self::FileChooserOpened(wrapped()?.backend_node_id),
            "Page.downloadWillBegin" => Self::DownloadBegan,
            "Page.downloadProgress" => {
                let state = Some(wrapped()?.state).filter(|state| state != "inProgress")?;
                Self::DownloadEnded { whole: state == "completed" }
            }
            "Input.dragIntercepted" => Self::DragCaught(wrapped()?.data?),
            "Network.requestWillBeSent" => Self::RequestStarted(params(message)?),
            "Network.responseReceived" => Self::ResponseStarted(params(message)?),
            "Network.loadingFinished" => Self::RequestFinished(params(message)?),
            "Network.loadingFailed" => Self::RequestFailed(params(message)?),
            "Fetch.requestPaused" => Self::Paused(params(message)?),
            _ => return None,
        })
    }
}

impl HttpRequest {
    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.as_str())
    }

    /// As much of the body as the browser shows, and whether that is all of it.
    pub fn body(&self) -> (Vec<u8>, bool) {
        let decode = |part: &BodyPart| BASE64_STANDARD.decode(part.bytes.as_ref()?).ok();
        let parts: Vec<_> = self.post_data_entries.iter().map(decode).collect();
        let whole = parts.iter().all(Option::is_some) && !(self.has_post_data && parts.is_empty());
        (parts.into_iter().flatten().flatten().collect(), whole)
    }
}

impl Paused {
    pub fn is_response(&self) -> bool {
        self.response_status_code.is_some() || self.response_error_reason.is_some()
    }

    pub fn is_navigation(&self) -> bool {
        self.resource_type == "Document"
    }

    pub fn parse(&self) -> Request {
        self.as_raw(request::parse)
    }

    pub fn as_raw<T>(&self, read: impl FnOnce(Raw) -> T) -> T {
        read(Raw {
            method: &self.request.method,
            url: &self.request.url,
            content_type: self.request.header("content-type").unwrap_or_default(),
            body: &self.request.body().0,
            navigation: self.is_navigation(),
        })
    }
}

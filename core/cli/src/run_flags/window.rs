//! The flags that choose a desktop window, for `record`, `run` and `replay`.

use openadapt_flow::WindowOptions;

#[derive(clap::Args)]
pub struct WindowFlags {
    /// What shows the app; a bundle remembers it [default: web]
    #[arg(long, value_parser = ["web", "linux", "windows", "macos", "rdp", "citrix"])]
    backend: Option<String>,
    /// The desktop app, or the remote desktop's client, by its program's name
    #[arg(long, value_name = "APP", visible_aliases = ["linux-app", "macos-app", "rdp-window"])]
    window: Vec<String>,
    /// A part of its window's title
    #[arg(long, value_name = "TEXT", visible_alias = "macos-window-title")]
    window_title: Vec<String>,
    /// Its window's whole title, in which * stands for any text
    #[arg(long, value_name = "TITLE", visible_alias = "rdp-window-title")]
    linux_window_title: Option<String>,
    /// Give no input unless the window shows this
    #[arg(long, value_name = "TEXT")]
    rdp_readiness_text: Option<String>,
    /// Use the open remote desktop client whose title names this host
    #[arg(long, value_name = "HOST")]
    rdp_host: Option<String>,
    /// Use the desktop of the computer whose relay is at this address
    #[arg(long, value_name = "URL")]
    agent_url: Option<String>,
    /// Input always is.
    #[arg(long, hide = true)]
    linux_allow_physical_input: bool,
}

impl WindowFlags {
    pub fn options(&self) -> WindowOptions {
        let part = self.window_title.last().or(self.rdp_host.as_ref()).map(|text| format!("*{text}*"));
        let mut options = WindowOptions::default();
        (options.backend, options.app) = (self.backend.clone(), self.window.last().cloned());
        options.title = self.linux_window_title.clone().or(part);
        (options.readiness_text, options.agent_url) =
            (self.rdp_readiness_text.clone(), self.agent_url.clone());
        options
    }
}

//! The top-level windows, with or without a window manager's frames around them.

use super::display::{Display, unless_gone};
use crate::{DeskError, Point, Rect, Result, Window, WindowId};
use std::time::{Duration, Instant};
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xproto::{
    AtomEnum, ClientMessageEvent, ConfigureWindowAux, ConnectionExt, EventMask, GetPropertyReply, InputFocus,
    MapState, StackMode, WindowClass,
};
use x11rb::{CURRENT_TIME, NONE};

const MOST_FRAME_DEPTH: usize = 3;
const MOST_PROPERTY_WORDS: u32 = 1024;

fn number(property: Option<GetPropertyReply>) -> Option<u32> {
    property?.value32()?.next().filter(|number| *number != 0)
}

fn text(property: Option<GetPropertyReply>) -> String {
    let latin1 = |error: std::string::FromUtf8Error| error.into_bytes().into_iter().map(char::from).collect();
    String::from_utf8(property.map(|property| property.value).unwrap_or_default()).unwrap_or_else(latin1)
}

impl Display {
    pub fn windows(&self) -> Result<Vec<Window>> {
        let tops = self.x.query_tree(self.root)?.reply()?.children;
        let asked: Vec<_> = tops.iter().map(|&top| self.x.get_window_attributes(top)).collect();
        let mut windows = Vec::new();
        for (top, asked) in tops.into_iter().zip(asked) {
            let Some(state) = unless_gone(asked?.reply())? else { continue };
            if state.map_state == MapState::VIEWABLE && state.class == WindowClass::INPUT_OUTPUT {
                let client = self.client_in(top)?;
                windows.extend(self.describe(client, client == top && state.override_redirect)?);
            }
        }
        self.settle_owners(&mut windows)?;
        Ok(windows)
    }

    /// A submenu names its menu, a dialog may name a hidden window, and some lists name nothing.
    fn settle_owners(&self, windows: &mut [Window]) -> Result<()> {
        let real: Vec<_> =
            windows.iter().filter(|one| !one.is_popup).map(|one| (one.id, one.process)).collect();
        for window in windows {
            if window.owner.is_some_and(|owner| real.iter().any(|(id, _)| *id == owner)) {
                continue;
            }
            let focused = if window.is_popup { self.focused_window()? } else { None };
            let is_its_own = |id: &WindowId| window.process != 0 && real.contains(&(*id, window.process));
            let sibling = real.iter().map(|(id, _)| *id).find(|id| *id != window.id && is_its_own(id));
            window.owner = focused.filter(is_its_own).or(window.owner.and(sibling));
        }
        Ok(())
    }

    /// The app's window within a frame, or else the window itself.
    fn client_in(&self, top: u32) -> Result<u32> {
        let mut level = vec![top];
        for _ in 0..MOST_FRAME_DEPTH {
            let state = |&id: &u32| self.x.get_property(false, id, self.atoms.WM_STATE, AtomEnum::ANY, 0, 0);
            for (&id, asked) in level.iter().zip(level.iter().map(state).collect::<Vec<_>>()) {
                if unless_gone(asked?.reply())?.is_some_and(|state| state.type_ != NONE) {
                    return Ok(id);
                }
            }
            let trees: Vec<_> = level.drain(..).map(|id| self.x.query_tree(id)).collect();
            for tree in trees {
                level.extend(unless_gone(tree?.reply())?.into_iter().flat_map(|tree| tree.children));
            }
        }
        Ok(top)
    }

    fn describe(&self, id: u32, is_popup: bool) -> Result<Option<Window>> {
        let ask = |name: u32| self.x.get_property(false, id, name, AtomEnum::ANY, 0, MOST_PROPERTY_WORDS);
        let (title, old_title) = (ask(self.atoms._NET_WM_NAME)?, ask(AtomEnum::WM_NAME.into())?);
        let (class, owner) = (ask(AtomEnum::WM_CLASS.into())?, ask(AtomEnum::WM_TRANSIENT_FOR.into())?);
        let process = ask(self.atoms._NET_WM_PID)?;
        let (size, corner) = (self.x.get_geometry(id)?, self.x.translate_coordinates(id, self.root, 0, 0)?);
        let (Some(size), Some(corner)) = (unless_gone(size.reply())?, unless_gone(corner.reply())?) else {
            return Ok(None);
        };
        // Toolkits and window managers keep tiny windows for their own ends.
        if size.width <= 1
            || size.height <= 1
            || (is_popup && i32::from(corner.dst_x) + i32::from(size.width) <= 0)
        {
            return Ok(None);
        }
        let process = number(unless_gone(process.reply())?).or_else(|| self.process_of(id)).unwrap_or(0);
        let mut app_names: Vec<_> =
            text(unless_gone(class.reply())?).split('\0').map(str::to_owned).collect();
        let program = std::fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
        app_names.extend(program.file_name().map(|name| name.to_string_lossy().into_owned()));
        app_names.retain(|name| !name.is_empty());
        let title = unless_gone(title.reply())?.filter(|title| !title.value.is_empty());
        let (x, y) = (corner.dst_x.into(), corner.dst_y.into());
        Ok(Some(Window {
            id: id.into(),
            process,
            app_names,
            title: text(title.or(unless_gone(old_title.reply())?)),
            rect: Rect { x, y, width: size.width.into(), height: size.height.into() },
            owner: number(unless_gone(owner.reply())?).map(WindowId::from),
            is_popup,
        }))
    }

    fn process_of(&self, window: u32) -> Option<u32> {
        let wanted = [ClientIdSpec { client: window, mask: ClientIdMask::LOCAL_CLIENT_PID }];
        self.x.res_query_client_ids(&wanted).ok()?.reply().ok()?.ids.first()?.value.first().copied()
    }

    pub fn focused_window(&self) -> Result<Option<WindowId>> {
        let mut at = self.x.get_input_focus()?.reply()?.focus;
        if at == u32::from(InputFocus::POINTER_ROOT) || at == self.root {
            at = self.x.query_pointer(self.root)?.reply()?.child;
        }
        while at != NONE {
            let Some(tree) = unless_gone(self.x.query_tree(at)?.reply())? else { break };
            if tree.parent == self.root {
                return Ok(Some(self.client_in(at)?.into()));
            }
            at = tree.parent;
        }
        Ok(None)
    }

    /// On a frame, this is the frame and not the window inside it.
    pub fn window_at(&self, [x, y]: Point) -> Result<Option<WindowId>> {
        let (Ok(x), Ok(y)) = (i16::try_from(x), i16::try_from(y)) else { return Ok(None) };
        let size = self.x.get_geometry(self.root)?;
        let top = self.x.translate_coordinates(self.root, self.root, x, y)?.reply()?.child;
        // The pointer stops at the edge of the screen, and would click whatever is there.
        let size = size.reply()?;
        if top == NONE || x < 0 || y < 0 || x.unsigned_abs() >= size.width || y.unsigned_abs() >= size.height
        {
            return Ok(None);
        }
        let (client, mut at) = (self.client_in(top)?, top);
        while at != client && at != NONE {
            let inner = unless_gone(self.x.translate_coordinates(self.root, at, x, y)?.reply())?;
            at = inner.map_or(NONE, |inner| inner.child);
        }
        Ok(Some(if at == client { client } else { top }.into()))
    }

    pub fn raise(&self, window: WindowId) -> Result<()> {
        const LIMIT: Duration = Duration::from_secs(5);
        const FROM_A_PAGER: u32 = 2;
        let id = u32::try_from(window).unwrap_or(NONE);
        let listeners = self.x.get_window_attributes(self.root)?.reply()?.all_event_masks;
        if listeners.contains(EventMask::SUBSTRUCTURE_REDIRECT) {
            let wish =
                ClientMessageEvent::new(32, id, self.atoms._NET_ACTIVE_WINDOW, [FROM_A_PAGER, 0, 0, 0, 0]);
            let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
            self.x.send_event(false, self.root, mask, wish)?.ignore_error();
        } else {
            self.x
                .configure_window(id, &ConfigureWindowAux::new().stack_mode(StackMode::ABOVE))?
                .ignore_error();
            self.x.set_input_focus(InputFocus::PARENT, id, CURRENT_TIME)?.ignore_error();
        }
        let start = Instant::now();
        while start.elapsed() < LIMIT {
            let (focused, windows) = (self.focused_window()?, self.windows()?);
            // A window manager gives the focus to the window's modal dialog.
            let owner = |id: &WindowId| windows.iter().find(|one| one.id == *id)?.owner;
            if std::iter::successors(focused, owner).take(windows.len()).any(|id| id == window) {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(DeskError::Missed("the window could not be given the focus".to_owned()))
    }
}

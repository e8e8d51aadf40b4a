//! Mouse events.

use super::send_all;
use crate::browser::COMMAND_LIMIT;
use crate::cdp::Failure;
use crate::page::Page;
use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchDragEventParams, DispatchDragEventType, DispatchMouseEventParams, DispatchMouseEventType,
    DragDataItem, MouseButton, SetInterceptDragsParams,
};
use serde_json::Value;

pub(super) type Point = [f64; 2];

/// Libraries begin a drag only after a few moves.
const DRAG_MOVES: u8 = 6;

pub(super) fn moved([x, y]: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams::new(DispatchMouseEventType::MouseMoved, x, y)
}

fn with(
    button: &MouseButton,
    kind: DispatchMouseEventType,
    [x, y]: Point,
    nth: i64,
) -> DispatchMouseEventParams {
    let held = if *button == MouseButton::Right { 2 } else { 1 };
    DispatchMouseEventParams {
        button: Some(button.clone()),
        buttons: Some(if kind == DispatchMouseEventType::MouseReleased { 0 } else { held }),
        click_count: Some(nth),
        ..DispatchMouseEventParams::new(kind, x, y)
    }
}

pub(super) fn clicks(point: Point, button: &MouseButton, count: i64) -> Vec<DispatchMouseEventParams> {
    let mut events = vec![moved(point)];
    for nth in 1..=count {
        events.push(with(button, DispatchMouseEventType::MousePressed, point, nth));
        events.push(with(button, DispatchMouseEventType::MouseReleased, point, nth));
    }
    events
}

/// `document` holds what is dragged. A drag that the browser takes over would go to the system, so it is caught.
pub(super) fn drag(page: &Page, document: &Page, from: Point, to: Point) -> Result<(), Failure> {
    let left = |kind, point, nth| with(&MouseButton::Left, kind, point, nth);
    page.browser.update(|tabs| tabs.dragged = None);
    page.browser.call(&page.session, SetInterceptDragsParams::new(true))?;
    send_all(page, [moved(from), left(DispatchMouseEventType::MousePressed, from, 1)])?;
    for nth in 1..=DRAG_MOVES + 1 {
        let share = f64::from(nth.min(DRAG_MOVES)) / f64::from(DRAG_MOVES);
        let point = [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * share);
        send_all(page, [left(DispatchMouseEventType::MouseMoved, point, 0)])?;
    }
    if document.call("isDragging", &Value::Null)? {
        let mut data = page.browser.wait(COMMAND_LIMIT, |tabs| tabs.dragged.clone())?;
        // An empty list would be left out of the command, which the browser then refuses.
        if data.items.is_empty() {
            data.items.push(DragDataItem::new("text/plain", ""));
        }
        for kind in
            [DispatchDragEventType::DragEnter, DispatchDragEventType::DragOver, DispatchDragEventType::Drop]
        {
            send_all(page, [DispatchDragEventParams::new(kind, to[0], to[1], data.clone())])?;
        }
    }
    page.browser.cdp.tell(&page.session, SetInterceptDragsParams::new(false));
    send_all(page, [left(DispatchMouseEventType::MouseReleased, to, 1)])
}

//! Each maker's actions as [`Op`]s. Nothing is performed here.

use super::OpKind::{Click, DoubleClick, Drag, Hotkey, Observe, Press, RightClick, Scroll, Type, Wait};
use super::{Op, OpKind, Unsupported};
use serde_json::Value;

pub const DIALECTS: [&str; 4] = ["anthropic", "openai", "playwright_mcp", "generic"];
const PIXELS_IN_A_NOTCH: i64 = 120;
const MOST_OPS: usize = 100;
const NO_STEP: &str = "a program has no such step";

type Read<T> = Result<T, String>;

/// `dialect` is one of [`DIALECTS`].
pub fn translate(dialect: &str, native: &Value) -> Result<Vec<Op>, Unsupported> {
    let named = |member: &str| native[member].as_str().unwrap_or_default();
    let (action, ops) = match dialect {
        // A whole `tool_use` block. In the toolset, each action is a tool of its own.
        "anthropic" if native["input"].is_object() => {
            let action = native["input"]["action"].as_str().unwrap_or(named("name"));
            (action, anthropic(action, &native["input"]))
        }
        "anthropic" => (named("action"), anthropic(named("action"), native)),
        "openai" => return openai_call(native),
        "playwright_mcp" => {
            let tool = native["name"].as_str().unwrap_or(named("tool"));
            (tool, playwright(tool, native.get("arguments").unwrap_or(&native["input"])))
        }
        "generic" => (named("kind"), generic(native).map(|op| vec![op])),
        _ => (dialect, Err("there is no such dialect".to_owned())),
    };
    ops.map_err(|reason| Unsupported { action: action.to_owned(), reason })
}

fn anthropic(action: &str, input: &Value) -> Read<Vec<Op>> {
    let point = |name: &str| match &input[name] {
        Value::Null => Ok(None),
        Value::Array(pair) if pair.len() == 2 => Ok(Some([whole(&pair[0], name)?, whole(&pair[1], name)?])),
        _ => Err(format!("{name} must be [x, y]")),
    };
    let pointed = |kind| -> Read<Op> {
        nothing_held(&input["text"]).and(nothing_held(&input["key"]))?;
        Ok(Op::of(kind).at(point("coordinate")?))
    };
    Ok(vec![match action {
        "screenshot" | "cursor_position" => Op::of(Observe),
        "zoom" => noting("The picture is the whole screen, and is not zoomed."),
        "mouse_move" => moved(point("coordinate")?),
        "left_click" => pointed(Click)?,
        "double_click" => pointed(DoubleClick)?,
        "right_click" => pointed(RightClick)?,
        "left_click_drag" => {
            dragged(point("start_coordinate")?, point("coordinate")?.ok_or("it has no coordinate")?)
        }
        "type" => typed(text(input, "text")?),
        "key" => {
            let times = input
                .get("repeat")
                .filter(|times| !times.is_null())
                .map_or(Ok(1), |times| whole(times, "repeat"))?;
            let times = usize::try_from(times).ok().filter(|times| (1..=MOST_OPS).contains(times));
            return Ok(vec![Op::chord(text(input, "text")?)?; times.ok_or("repeat must be from 1 to 100")?]);
        }
        "scroll" => {
            let far = whole(&input["scroll_amount"], "scroll_amount")?.abs() * PIXELS_IN_A_NOTCH;
            let (dx, dy) = match text(input, "scroll_direction")? {
                "up" => (0, -far),
                "down" => (0, far),
                "left" => (-far, 0),
                "right" => (far, 0),
                _ => return Err("scroll_direction must be up, down, left or right".to_owned()),
            };
            Op { dx, dy, ..pointed(Scroll)? }
        }
        "wait" => waiting(&input["duration"])?,
        "triple_click" => return Err("to replace a field's text, click it, press ctrl+a and type".to_owned()),
        _ => return Err(NO_STEP.to_owned()),
    }])
}

/// A `computer_call` with its `actions` or its `action`, or one bare action.
fn openai_call(call: &Value) -> Result<Vec<Op>, Unsupported> {
    let refuse = |action: &Value, reason: String| Unsupported {
        action: action["type"].as_str().unwrap_or_default().to_owned(),
        reason,
    };
    if call["pending_safety_checks"].as_array().is_some_and(|checks| !checks.is_empty()) {
        return Err(refuse(
            call,
            "it has a pending safety check; once a person has accepted that, pass the bare action".to_owned(),
        ));
    }
    let actions = match (&call["actions"], &call["action"]) {
        (Value::Array(actions), _) if actions.len() > MOST_OPS => {
            return Err(refuse(call, "it has over 100 actions".to_owned()));
        }
        (Value::Array(actions), _) if !actions.is_empty() => actions.as_slice(),
        (_, action @ Value::Object(_)) => std::slice::from_ref(action),
        _ => std::slice::from_ref(call),
    };
    actions.iter().map(|action| openai(action).map_err(|reason| refuse(action, reason))).collect()
}

fn openai(action: &Value) -> Read<Op> {
    let kind = text(action, "type")?;
    if kind == "keypress" {
        let keys = action["keys"].as_array().ok_or("keys must be a list")?;
        return Op::keys(keys.iter().map(|key| key.as_str().unwrap_or_default()));
    }
    nothing_held(&action["keys"])?;
    Ok(match (kind, action["path"].as_array().map(Vec::as_slice)) {
        ("screenshot", _) => Op::of(Observe),
        ("wait", _) => waiting(&Value::Null)?,
        ("move", _) => moved(Some(xy(action, "x", "y")?)),
        ("click", _) => Op::of(click_kind(action, false)?).at(Some(xy(action, "x", "y")?)),
        ("double_click", _) => Op::of(click_kind(action, true)?).at(Some(xy(action, "x", "y")?)),
        ("type", _) => typed(text(action, "text")?),
        ("scroll", _) => scrolled(action, "scroll_x", "scroll_y")?.at(Some(xy(action, "x", "y")?)),
        ("drag", Some([from, to])) => dragged(Some(xy(from, "x", "y")?), xy(to, "x", "y")?),
        _ => return Err(NO_STEP.to_owned()),
    })
}

fn playwright(tool: &str, given: &Value) -> Read<Vec<Op>> {
    let filling =
        |field: &Value, text: &str| Ok(Op { target: Some(selector(field)?), fill: true, ..typed(text) });
    nothing_held(&given["modifiers"])?;
    Ok(vec![match tool {
        "browser_snapshot" | "browser_take_screenshot" => Op::of(Observe),
        "browser_navigate" => Op { target: Some(text(given, "url")?.to_owned()), ..Op::of(Observe) },
        "browser_hover" => moved(None),
        "browser_mouse_move_xy" => moved(Some(xy(given, "x", "y")?)),
        "browser_wait_for" => waiting(&given["time"])?,
        "browser_click" => {
            Op { target: Some(selector(given)?), ..Op::of(click_kind(given, given["doubleClick"] == true)?) }
        }
        "browser_mouse_click_xy" => {
            let count = given["clickCount"].as_f64().unwrap_or(1.0);
            if ![1.0, 2.0].contains(&count) || given["delay"].as_f64().is_some_and(|delay| delay > 0.0) {
                return Err("it must be one click or two, with no delay".to_owned());
            }
            Op::of(click_kind(given, count > 1.0)?).at(Some(xy(given, "x", "y")?))
        }
        "browser_mouse_drag_xy" => dragged(Some(xy(given, "startX", "startY")?), xy(given, "endX", "endY")?),
        "browser_mouse_wheel" => scrolled(given, "deltaX", "deltaY")?,
        "browser_press_key" => Op::chord(text(given, "key")?)?,
        "browser_type" => {
            let click = Op { target: Some(selector(given)?), ..Op::of(Click) };
            let enter = Op::keys(["Enter"]).ok().filter(|_| given["submit"] == true);
            return Ok([click, filling(given, text(given, "text")?)?].into_iter().chain(enter).collect());
        }
        "browser_select_option" => match given["values"].as_array().map(Vec::as_slice) {
            Some([Value::String(option)]) => filling(given, option)?,
            _ => return Err("values must hold one option".to_owned()),
        },
        "browser_fill_form" => {
            let fields = given["fields"].as_array().filter(|fields| fields.len() <= MOST_OPS);
            let fields = fields.ok_or("fields must be a list of up to 100")?;
            return fields.iter().map(|field| filling(field, text(field, "value")?)).collect();
        }
        _ => return Err(NO_STEP.to_owned()),
    }])
}

fn generic(native: &Value) -> Read<Op> {
    let kind = text(native, "kind")?;
    let takes: &[&str] = match kind {
        "click" | "double_click" | "right_click" => &["x", "y", "target"],
        "drag" => &["x", "y", "end_x", "end_y"],
        "type" => &["text", "target", "fill"],
        "press" | "hotkey" => &["key", "modifiers"],
        "scroll" => &["x", "y", "dx", "dy"],
        "wait" => &["seconds"],
        "observe" => &[],
        _ => return Err(NO_STEP.to_owned()),
    };
    let mut fields = native.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(field) = fields.find(|field| *field != "kind" && !takes.contains(&field.as_str())) {
        return Err(format!("it has no field {field}"));
    }
    let mut native = native.clone();
    for name in ["x", "y", "end_x", "end_y", "dx", "dy"] {
        if let Some(number) = native.get_mut(name) {
            *number = whole(number, name)?.into();
        }
    }
    let op: Op = serde_json::from_value(native.clone()).map_err(|why| why.to_string())?;
    match op.kind {
        _ if op.x.is_some() != op.y.is_some() => Err("give both x and y".to_owned()),
        Click | DoubleClick | RightClick if op.x.is_some() == op.target.is_some() => {
            Err("give x and y, or a target".to_owned())
        }
        Drag => Ok(dragged(op.point(), xy(&native, "end_x", "end_y")?)),
        Type => text(&native, "text").map(|_| op.clone()),
        Press | Hotkey if op.modifiers.is_empty() => Op::chord(text(&native, "key")?),
        Press | Hotkey => Op::keys(op.modifiers.iter().map(String::as_str).chain([text(&native, "key")?])),
        Wait => waiting(&native["seconds"]),
        _ => Ok(op),
    }
}

fn text<'v>(from: &'v Value, name: &str) -> Read<&'v str> {
    from[name].as_str().ok_or_else(|| format!("{name} must be a text"))
}

fn whole(number: &Value, name: &str) -> Read<i64> {
    let number = number.as_f64().filter(|number| number.abs() <= 1e6);
    number
        .map(|number| number.round() as i64)
        .ok_or_else(|| format!("{name} must be a number of at most a million"))
}

fn xy(from: &Value, x: &str, y: &str) -> Read<[i64; 2]> {
    Ok([whole(&from[x], x)?, whole(&from[y], y)?])
}

fn nothing_held(keys: &Value) -> Read<()> {
    let is_none = keys.is_null() || keys == "" || keys.as_array().is_some_and(Vec::is_empty);
    is_none.then_some(()).ok_or_else(|| "a program cannot hold a key down meanwhile".to_owned())
}

fn click_kind(action: &Value, is_double: bool) -> Read<OpKind> {
    match (action["button"].as_str().unwrap_or("left"), is_double) {
        ("left", false) => Ok(Click),
        ("left", true) => Ok(DoubleClick),
        ("right", false) => Ok(RightClick),
        (button, _) => Err(format!("a program cannot use the {button} button so")),
    }
}

fn selector(element: &Value) -> Read<String> {
    let target = text(element, "target").or_else(|why| text(element, "ref").map_err(|_| why))?;
    let is_a_ref = target.starts_with(['e', 'f']) && target.ends_with(|c: char| c.is_ascii_digit());
    if is_a_ref && target.chars().all(|c| c.is_ascii_digit() || "ef".contains(c)) {
        return Err(format!(
            "{target} is a ref of another server's snapshot; use a CSS selector, or aria-ref={target} for one in our text"
        ));
    }
    Ok(target.to_owned())
}

fn noting(note: &str) -> Op {
    Op { note: Some(note.to_owned()), ..Op::of(Observe) }
}

fn moved(to: Option<[i64; 2]>) -> Op {
    noting("The page was not told of the pointer's move.").at(to)
}

fn typed(text: &str) -> Op {
    Op { text: Some(text.to_owned()), ..Op::of(Type) }
}

fn dragged(from: Option<[i64; 2]>, [x, y]: [i64; 2]) -> Op {
    Op { end_x: Some(x), end_y: Some(y), ..Op::of(Drag).at(from) }
}

fn scrolled(from: &Value, dx: &str, dy: &str) -> Read<Op> {
    let far = |name| if from[name].is_null() { Ok(0) } else { whole(&from[name], name) };
    Ok(Op { dx: far(dx)?, dy: far(dy)?, ..Op::of(Scroll) })
}

fn waiting(seconds: &Value) -> Read<Op> {
    let seconds =
        if seconds.is_null() { Some(1.0) } else { seconds.as_f64().filter(|seconds| *seconds >= 0.0) };
    Ok(Op { seconds: seconds.ok_or("the time must be a number of seconds")?, ..Op::of(Wait) })
}

use super::*;
use crate::request::{Raw, parse};

const APP: &str = "http://app.test";

fn post(path: &str, body: &str) -> Request {
    let (url, content_type) = (format!("{APP}{path}"), "application/x-www-form-urlencoded");
    parse(Raw { method: "POST", url: &url, content_type, body: body.as_bytes(), navigation: true })
}

fn fence() -> Fence {
    let traffic = serde_json::json!({
        "save": {"method": "POST", "path": "/claims/*", "marks": [{"field": "preview", "absent": true}]},
        "harmless": [{"method": "POST", "path": "/claims/*", "fields": ["amount", "preview", "line-#"], "marks": [{"field": "preview"}]}],
    });
    Fence::new(APP, serde_json::from_value(traffic).unwrap())
}

fn armed() -> Fence {
    let demands = vec![
        Demand { at: Slot::Segment(1), expected: Expected::text("7"), kind: StopKind::WrongRecord },
        Demand {
            at: Slot::Field("amount".into()),
            expected: Expected::text("19.95"),
            kind: StopKind::WrongValue,
        },
    ];
    let fence = fence();
    fence.arm(SavePermit::for_test(demands));
    fence
}

fn refusal(fence: &Fence) -> Option<StopKind> {
    if let Passage::Refused(stop) = fence.passage() { Some(stop.kind) } else { None }
}

#[test]
fn the_save_leaves_once() {
    let (fence, save) = (armed(), post("/claims/7", "amount=19.95"));
    assert_eq!([fence.rule(&save), fence.rule(&save)], [Ruling::Save, Ruling::Hold]);
    fence.arm(SavePermit::for_test(Vec::new()));
    assert_eq!((fence.rule(&save), fence.disarm()), (Ruling::Hold, Passage::Left));
}

#[test]
fn no_save_leaves_before_the_permit_or_after_it() {
    let save = post("/claims/7", "amount=19.95");
    assert_eq!(fence().rule(&save), Ruling::Hold);
    let fence = armed();
    assert_eq!((fence.disarm(), fence.rule(&save)), (Passage::Nothing, Ruling::Hold));
}

#[test]
fn a_wrong_save_is_held_and_so_is_a_right_one_after_it() {
    let cases = [
        ("/claims/70", "amount=19.95", StopKind::WrongRecord),
        ("/claims/7", "amount=19.9", StopKind::WrongValue),
        ("/claims/7", "", StopKind::WrongValue),
        ("/claims/7", "amount=19.95&amount=1", StopKind::WrongValue),
        ("/claims/7?amount=1", "amount=19.95", StopKind::WrongValue),
    ];
    for (path, body, kind) in cases {
        let fence = armed();
        assert_eq!(
            (fence.rule(&post(path, body)), refusal(&fence)),
            (Ruling::Hold, Some(kind)),
            "{path} {body}"
        );
        assert_eq!(fence.rule(&post("/claims/7", "amount=19.95")), Ruling::Hold);
    }
}

#[test]
fn a_preview_at_the_saves_address_passes_but_an_unknown_post_does_not() {
    let fence = fence();
    assert_eq!(fence.rule(&post("/claims/7", "amount=1&preview=1&line-12=x")), Ruling::Pass);
    assert_eq!(fence.rule(&post("/claims/7", "amount=1&preview=1&delete=1")), Ruling::Hold);
    assert_eq!(fence.rule(&post("/claims/7/delete", "")), Ruling::Hold);
    assert_eq!((fence.held_back().len(), fence.passage()), (2, Passage::Nothing));
}

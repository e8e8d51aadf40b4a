//! The paired phones, and the code that pairs another.

use super::{asking, fields, rows, time};
use crate::secret::CODE_LIFE;
use crate::{App, Pairing};
use maud::{Markup, PreEscaped, html};
use oaf_store::view::value;
use qrcode::QrCode;
use qrcode::render::svg;
use serde_json::Value;

pub fn list(app: &App) -> Value {
    let intro = html! {
        section {
            h2 { "Answer from a phone" }
            @if let Some(door) = &app.phone_door {
                p { "A paired phone sees what you see here, and answers in your name. It must be able to reach "
                    code { (door.origin) } "." }
                button.primary type="button" data-pair { "Pair a phone" }
            } @else {
                p { "The console now listens on this computer only. To let a phone in, start it with this \
                    computer's address on your network:" }
                p.note { code { "openadapt-flow console --phone ADDRESS" } }
            }
        }
    };
    let phones = app.phones.list().into_iter().map(|phone| {
        html! {
            section.phone {
                div { b { (value(&phone.name)) } p.quiet.small { "Paired " (time(&phone.paired_at)) " · " (phone.id) } }
                (asking("Revoke", "Revoke this phone?", html! {
                    p { (value(&phone.name)) " is shut out at once." }
                    button.grave data-post="revoke" data-fields=(fields(&[("phone", &phone.id)])) { "Revoke" }
                }))
            }
        }
    });
    rows([intro].into_iter().chain(phones), html! {})
}

pub fn pairing(pairing: &Pairing) -> Markup {
    let picture =
        QrCode::new(&pairing.link).map(|code| code.render::<svg::Color>().build()).unwrap_or_default();
    html! {
        div.pairing {
            // The picture holds only squares. What precedes it is an XML declaration.
            div role="img" aria-label="QR code" { (PreEscaped(picture.find("<svg").map_or("", |at| &picture[at..]))) }
            p { "It works once, within " (CODE_LIFE.as_secs() / 60) " minutes. If the phone warns about the \
                certificate, go on only if it shows this SHA-256 fingerprint:" }
            p.note.small { code { (pairing.fingerprint) } }
            details { summary { "Show the link" } code.small { (pairing.link) } }
        }
    }
}

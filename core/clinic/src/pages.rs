//! The clinic's HTML, with the faults that a browser can see.

use crate::Fault;
use crate::db::{Claim, Patient};
use crate::saves::KINDS;
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// One row of the search results.
pub struct Hit<'a> {
    pub patient: &'a Patient,
    pub minutes_ago: i64,
    /// The id that the row's link leads to.
    pub opens: i64,
}

/// Everything that a patient's pages show.
pub struct Chart<'a> {
    pub patient: Patient,
    pub mistaken_for: Patient,
    pub claims: Vec<Claim>,
    pub recent: Vec<Patient>,
    pub token: &'a str,
    pub saved: bool,
    pub fault: Fault,
}

pub fn search(text: &str, hits: Option<&[Hit]>) -> Markup {
    let body = html! {
        main {
            h1 { "Find a patient" }
            form.card.search method="get" action="/search" {
                label for="member" { "Member number" }
                input #member name="member" value=(text) autocomplete="off";
                button #search { "Search" }
            }
            @match hits {
                None => {}
                Some([]) => p.card { "No patient matches." },
                Some(hits) => (results(hits)),
            }
        }
    };
    layout("Find a patient", &body)
}

fn results(hits: &[Hit]) -> Markup {
    html! {
        section.card {
            h2 { "Results" }
            table {
                thead { tr { th { "Number" } th { "Name" } th { "Born" } th { "Activity" } th { "Chart" } } }
                tbody {
                    @for hit in hits {
                        tr {
                            td { (hit.patient.number) }
                            td { (hit.patient.name) }
                            td { (hit.patient.born) }
                            td.quiet { "last seen " (hit.minutes_ago) " minutes ago" }
                            td { a.open href={ "/patients/" (hit.opens) } { "Open" } }
                        }
                    }
                }
            }
        }
    }
}

pub fn claims(chart: &Chart) -> Markup {
    let body = html! {
        form.card method="post" action={ "/patients/" (chart.patient.id) "/claims" } {
            h2 { "New claim" }
            (hidden_fields(chart))
            div.pair {
                div {
                    label for="amount" { "Amount" }
                    input #amount name="amount" inputmode="decimal" autocomplete="off" required;
                }
                div {
                    label for="kind" { "Kind" }
                    select #kind name="kind" { @for (value, label) in KINDS { option value=(value) { (label) } } }
                }
            }
            label for="note" { "Note" }
            textarea #note name="note" rows="3" maxlength=[(chart.fault == Fault::TruncateNote).then_some(8)] {}
            div.actions {
                label { input #urgent type="checkbox" name="urgent" value="1"; " Urgent" }
                button #save { "Save claim" }
            }
        }
        section.card {
            h2 { "Past claims" }
            @if chart.claims.is_empty() { p.quiet { "None yet." } } @else { (past_claims(&chart.claims)) }
        }
    };
    chart_layout(chart, &body)
}

fn past_claims(claims: &[Claim]) -> Markup {
    html! {
        table {
            thead { tr { th { "Filed" } th { "Type" } th { "Billed" } th { "Details" } } }
            tbody {
                @for claim in claims.iter().rev() {
                    tr {
                        td { (claim.created_at) }
                        td { (claim.kind) @if claim.urgent { " (urgent)" } }
                        td { (format!("{:.2}", claim.amount)) }
                        td.note { (claim.note) }
                    }
                }
            }
        }
    }
}

pub fn details(chart: &Chart) -> Markup {
    let Patient { id, name, born, phone, remark, .. } = &chart.patient;
    let fields = [
        ("name", "Name", name),
        ("born", "Born", born),
        ("phone", "Phone", phone),
        ("remark", "Remark", remark),
    ];
    let body = html! {
        form.card method="post" action={ "/patients/" (id) "/edit" } {
            h2 { "Edit details" }
            (hidden_fields(chart))
            @for (field, label, value) in fields {
                label for=(field) { (label) }
                input id=(field) name=(field) value=(value) autocomplete="off";
            }
            div.actions { a href={ "/patients/" (id) } { "Cancel" } button #save { "Save details" } }
        }
    };
    chart_layout(chart, &body)
}

pub fn problem(message: &str) -> Markup {
    layout("Problem", &html! { main { h1 { "That did not work" } p.card role="alert" { (message) } } })
}

fn hidden_fields(chart: &Chart) -> Markup {
    let named = if chart.fault == Fault::WrongHiddenId { &chart.mistaken_for } else { &chart.patient };
    html! {
        input type="hidden" name="patient_id" value=(named.id);
        input type="hidden" name="csrf_token" value=(chart.token);
    }
}

fn heading(patient: &Patient) -> Markup {
    html! {
        h1 { (patient.name) " " span.number { (patient.number) } }
        p.quiet { "Born " span { (patient.born) } " · " a #edit href={ "/patients/" (patient.id) "/edit" } { "Edit details" } }
    }
}

fn chart_layout(chart: &Chart, content: &Markup) -> Markup {
    let body = html! {
        main {
            @if chart.saved { p.saved role="status" { "Saved" } }
            div #patient { (heading(&chart.patient)) }
            (content)
        }
        aside.card {
            h2 { "Recently viewed" }
            ul {
                @for other in &chart.recent {
                    li { a href={ "/patients/" (other.id) } { (other.name) } " " span.quiet { (other.number) } }
                }
            }
        }
        @match chart.fault {
            Fault::SwapRecord => {
                template #other data-id=(chart.mistaken_for.id) { (heading(&chart.mistaken_for)) }
                script { (PreEscaped(include_str!("swap_record.js"))) }
            }
            Fault::DoubleSubmit => script { (PreEscaped(include_str!("double_submit.js"))) },
            _ => {}
        }
    };
    layout("Patient chart", &body)
}

fn layout(title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Harbour Clinic" }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header { strong { "Harbour Clinic" } nav { a href="/" { "Patients" } } span { "Synthetic data" } }
                div.page { (body) }
            }
        }
    }
}

use super::html::Page;
use super::*;
use crate::inputs::Inputs;
use crate::screen::Tree;
use oaf_model::direct::{Recorded, Route, Source};
use url::Url;

const FORM: &str = r#"<meta charset=utf-8><p>Intro<form method=post action="save?x=1">
<input type=hidden name=token value="a&amp;b"><table><tr><th>Name<td><input name=name value=Zoë maxlength=5></table>
<textarea name=note>
one
<b>two</textarea><select name=kind><option disabled>Pick<option>First one<option value=2>Second</select>
<select name=tags multiple><option selected>a<option>b<option selected>c</select>
<label><input type=checkbox name=on checked> On</label><input type=checkbox name=off>
<fieldset disabled><input name=locked value=x></fieldset><template><input name=later></template>
<script>"<input name=text>"</script><button name=other>Other</button><button name=go value=1>Save</button></form>"#;

fn page(html: &str) -> (Page, usize) {
    let page = Page::read(html, &Url::parse("http://app/a/b").unwrap(), String::new()).unwrap();
    let save = page.screen.nodes.iter().position(|node| node.name == "Save").unwrap();
    (page, save)
}

#[test]
fn a_form_is_sent_as_a_browser_sends_it() {
    let sent = json!([
        ["x", "1"],
        ["token", "a&b"],
        ["name", "Zoë"],
        ["note", "one\r\n<b>two"],
        ["kind", "First one"],
        ["tags", "a"],
        ["tags", "c"],
        ["on", "on"],
        ["go", "1"]
    ]);
    for html in [FORM.to_owned(), FORM.replace("<form", "<form enctype=multipart/form-data")] {
        let (page, save) = page(&html);
        let request = page.submit(save).unwrap().parsed();
        assert_eq!(
            (request.path, json!(request.fields)),
            (vec!["a".to_owned(), "save".to_owned()], sent.clone())
        );
    }
}

#[test]
fn a_form_that_differs_is_named() {
    let (shown, save) = page(FORM);
    let form = form::kinds(&form::fields(&Tree::new(&shown.screen), save, Route::Form));
    let recorded = Recorded { form, filled: vec!["token".to_owned()], ..Recorded::default() };
    assert_eq!(shown.check_form(save, &recorded), Ok(()));
    for (from, to, why) in [
        ("<textarea", "<input name=new><textarea", "gained"),
        ("<input type=checkbox name=off>", "", "lost"),
        ("a&amp;b", "", "blank"),
        ("Zoë", "Zoë-Marie", "may not take"),
        ("name=off", "name=off required", "may not take"),
    ] {
        let (page, save) = page(&FORM.replace(from, to));
        assert!(page.check_form(save, &recorded).unwrap_err().contains(why), "{why}");
    }
    assert!(Page::read(&"<div>".repeat(600), &Url::parse("http://app/").unwrap(), String::new()).is_err());
}

#[test]
fn cookies_keep_to_their_path_host_and_time() {
    let (url, mut jar) = (Url::parse("https://app.test/a/b").unwrap(), Vec::new());
    for line in [
        "one=1; Path=/",
        "two=2",
        "gone=3",
        "gone=; expires=Thu, 01-Jan-1970 00:00:00 GMT",
        "foreign=4; Domain=other.test",
        "brief=5; Max-Age=10; Path=/",
    ] {
        cookies::note(&mut jar, &url, line, 100.0);
    }
    assert_eq!(cookies::for_address(&jar, &url, 105.0), [("two", "2"), ("one", "1"), ("brief", "5")]);
    assert_eq!(cookies::for_address(&jar, &url.join("/ab").unwrap(), 111.0), [("one", "1")]);
}

#[test]
fn a_recording_keeps_where_a_token_came_from_and_not_its_value() {
    let headers = [("Cookie", "xsrf=SECRET%3Dvalue"), ("X-Xsrf", "SECRET=value"), ("X-Key", "SECRET")];
    let headers =
        std::collections::BTreeMap::from(headers.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let noted =
        wire(Raw { url: "http://app/", body: br#"{"a":["SECRET"]}"#, ..Raw::default() }, headers.iter(), &[]);
    assert_eq!(
        noted.headers,
        [("x-key".into(), Source::Unknown), ("x-xsrf".into(), Source::Cookie("xsrf".into()))]
    );
    assert!(!json!(noted).to_string().contains("SECRET"));
}

#[test]
fn a_value_stays_text_in_a_written_binding() {
    let binding = ApiBinding {
        url_template: "/notes/{a}".to_owned(),
        body_template: json!({"text": "{{{a}}}", "count": 1}),
        ..ApiBinding::default()
    };
    let call = |binding: &ApiBinding, value: &str| {
        let inputs = Inputs::of([("a".to_owned(), value.to_owned())].into());
        written::call(&Step::default(), binding, &Actuator::default(), "http://app", &inputs)
            .map(|it| it.parsed())
    };
    let odd = "../x?y=1#\"{a}\r\n";
    let request = call(&binding, odd).unwrap();
    assert_eq!(request.path, ["notes", odd]);
    assert_eq!(json!(request.fields), json!([["count", 1], ["text", format!("{{{odd}}}")]]));
    assert!(call(&binding, "..").is_err());
    assert!(
        call(&ApiBinding { headers: [("x".into(), "{a}".into())].into(), ..binding.clone() }, odd).is_err()
    );
    assert!(call(&ApiBinding { url_template: "http://{a}/".into(), ..binding }, "other").is_err());
}
